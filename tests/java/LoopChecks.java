// modes: -Xmixed -Xcomp
// flags: -Xbatch -XX:CompileThreshold=50
// flags: -Xbatch -XX:CompileThreshold=50 -XX:DeoptimizeEvery=97

import java.util.Arrays;

/** Loops whose checks have been moved out still stop, and throw, at exactly the right iteration. */
public class LoopChecks {
    static void fill(int[] values, int from, int to, int offset) {
        for (int i = from; i < to; i++) {
            values[i + offset] = i;
        }
    }

    static long sumDown(long[] values, int from, int to) {
        long sum = 0;
        for (int i = from; i >= to; i -= 3) {
            sum += values[i];
        }
        return sum;
    }

    static int pairs(byte[] values, int count) {
        int sum = 0;
        for (int i = 0; i < count; i += 2) {
            sum += values[i] * values[i + 1];
        }
        return sum;
    }

    static int count(int from, int to) {
        int count = 0;
        for (int i = from; i <= to && count < 1000; i += 7) {
            count++;
        }
        return count;
    }

    static long span(int from, int to) {
        long sum = 0;
        for (int i = from; i < to; i++) {
            sum += i;
        }
        return sum;
    }

    static long idle(int from) {
        long steps = 0;
        int i = from;
        for (; i > 0; i -= 11) {
            steps += 3;
        }
        return steps * 100 + i;
    }

    static void shift(int[] to, int[] from) {
        for (int i = 1; i < to.length; i++) {
            to[i] = from[i - 1] + 1;
        }
    }

    public static void main(String[] args) {
        int[] ints = new int[100];
        long[] longs = new long[100];
        byte[] bytes = new byte[100];
        Arrays.fill(longs, 2);
        Arrays.fill(bytes, (byte) 3);
        for (int round = 0; round < 5_000; round++) {
            int n = 60 + round % 40;
            fill(ints, 0, n, 1);
            Check.equal(n - 1, ints[n]);
            Check.equal(2L * (n / 3 + 1), sumDown(longs, n, 0));
            Check.equal(9 * ((n + 1) / 2), pairs(bytes, n));
            Check.equal(n / 7 + 1, count(0, n));
            Check.equal(n * (n - 1L) / 2, span(0, n));
            Check.equal((n + 10) / 11 * 289L + n, idle(n));
            shift(ints, new int[100]);
        }
        Check.equal(9L * Integer.MAX_VALUE - 45, span(Integer.MAX_VALUE - 9, Integer.MAX_VALUE));
        Check.equal(2L * Integer.MIN_VALUE + 1, span(Integer.MIN_VALUE, Integer.MIN_VALUE + 2));
        Check.equal(1000, count(Integer.MAX_VALUE - 10, Integer.MAX_VALUE - 1));
        Check.equal(-4, idle(-4));
        ints[0] = 0;
        shift(ints, ints);
        Check.equal(99, ints[99]);
        fill(null, 5, 5, 0);
        Arrays.fill(ints, -1);
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> fill(ints, 0, 100, 1));
        Check.equal(98, ints[99]);
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> fill(ints, 0, 50, Integer.MAX_VALUE));
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> sumDown(longs, 50, -5));
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> pairs(new byte[41], 41));
    }
}
