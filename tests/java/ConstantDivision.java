// modes: -Xmixed -Xcomp
// flags: -Xbatch -XX:CompileThreshold=50
// flags: -Xbatch -XX:CompileThreshold=50 -XX:DeoptimizeEvery=97

import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.function.LongUnaryOperator;

/** Division by a constant, which becomes multiplication, agrees with division by a variable. */
public class ConstantDivision {
    static void ints(int divisor, IntUnaryOperator quotient, IntUnaryOperator remainder) {
        int[] edges = {0, 1, -1, Integer.MAX_VALUE, Integer.MIN_VALUE, divisor, -divisor, divisor - 1, 1 - divisor};
        Random random = new Random(divisor);
        for (int i = 2_000; i >= 0; i--) {
            int x = i < edges.length ? edges[i] : random.nextInt() >> random.nextInt(32);
            Check.equal(x / divisor, quotient.applyAsInt(x));
            Check.equal(x % divisor, remainder.applyAsInt(x));
        }
    }

    static void longs(long divisor, LongUnaryOperator quotient, LongUnaryOperator remainder) {
        long[] edges = {0, 1, -1, Long.MAX_VALUE, Long.MIN_VALUE, divisor, -divisor, divisor - 1, 1 - divisor};
        Random random = new Random(divisor);
        for (int i = 2_000; i >= 0; i--) {
            long x = i < edges.length ? edges[i] : random.nextLong() >> random.nextInt(64);
            Check.equal(x / divisor, quotient.applyAsLong(x));
            Check.equal(x % divisor, remainder.applyAsLong(x));
        }
    }

    public static void main(String[] args) {
        ints(2, x -> x / 2, x -> x % 2);
        ints(3, x -> x / 3, x -> x % 3);
        ints(7, x -> x / 7, x -> x % 7);
        ints(-10, x -> x / -10, x -> x % -10);
        ints(-1, x -> x / -1, x -> x % -1);
        ints(641, x -> x / 641, x -> x % 641);
        ints(1024, x -> x / 1024, x -> x % 1024);
        ints(Integer.MAX_VALUE, x -> x / Integer.MAX_VALUE, x -> x % Integer.MAX_VALUE);
        ints(Integer.MIN_VALUE, x -> x / Integer.MIN_VALUE, x -> x % Integer.MIN_VALUE);
        longs(2, x -> x / 2, x -> x % 2);
        longs(3, x -> x / 3, x -> x % 3);
        longs(7, x -> x / 7, x -> x % 7);
        longs(-10, x -> x / -10, x -> x % -10);
        longs(-1, x -> x / -1, x -> x % -1);
        longs(15, x -> x / 15, x -> x % 15);
        longs(1_000_000_007, x -> x / 1_000_000_007, x -> x % 1_000_000_007);
        longs(Long.MAX_VALUE, x -> x / Long.MAX_VALUE, x -> x % Long.MAX_VALUE);
        longs(Long.MIN_VALUE, x -> x / Long.MIN_VALUE, x -> x % Long.MIN_VALUE);
    }
}
