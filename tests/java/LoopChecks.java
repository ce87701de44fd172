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

    static int quads(int[] values, int from, int to) {
        int i = from;
        for (; i + 3 < to; i += 4) {
            values[i]++;
            values[i + 3]++;
        }
        return i;
    }

    static int atLeastOnce(int[] values, int from, int to) {
        int i = from;
        do {
            values[i] = -i;
        } while (++i < to);
        return i;
    }

    /** The sum in the test wraps around near the largest number. */
    static int ahead(int from, int to) {
        int count = 0;
        for (int i = from; i + 5 <= to && count < 1000; i += 2) {
            count++;
        }
        return count;
    }

    static long product(long a, long b) {
        try {
            return Math.multiplyExact(a, b);
        } catch (ArithmeticException e) {
            return 1;
        }
    }

    /** Each end has a method, since the first overflow discards the compiled code. */
    static long offsetsUp(long from, int count) {
        long last = 0;
        for (int i = 0; i < count; i++) {
            last = Math.multiplyExact(from + i, 24L);
        }
        return last;
    }

    static long offsetsDown(long from, int count) {
        long last = 0;
        for (int i = 0; i < count; i++) {
            last = Math.multiplyExact(24L, from - i);
        }
        return last;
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
            Check.equal(n / 4 * 4, quads(ints, 0, n));
            Check.equal(n, atLeastOnce(ints, 0, n));
            Check.equal(1 - n, ints[n - 1]);
            Check.equal((n - 3) / 2, ahead(0, n));
            Check.equal(-(n * 3L << 40), product((long) n << 40, -3));
            Check.equal(24L * n, offsetsUp(1, n));
            Check.equal(-24L * n, offsetsDown(-1, n));
        }
        Check.equal(Long.MAX_VALUE - 7, offsetsUp(Long.MAX_VALUE / 24 - 9, 10));
        Check.raises(ArithmeticException.class, () -> offsetsUp(Long.MAX_VALUE / 24 - 9, 11));
        Check.equal(Long.MIN_VALUE + 8, offsetsDown(Long.MIN_VALUE / 24 + 9, 10));
        Check.raises(ArithmeticException.class, () -> offsetsDown(Long.MIN_VALUE / 24 + 9, 11));
        Check.equal(8, atLeastOnce(ints, 7, 2));
        Check.equal(-7, ints[7]);
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> atLeastOnce(ints, 0, 101));
        Check.equal(-99, ints[99]);
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> atLeastOnce(ints, 100, 0));
        Check.equal(0, quads(ints, 0, Integer.MIN_VALUE + 1));
        Check.equal(1000, ahead(Integer.MAX_VALUE - 2, 0));
        Check.equal(1000, ahead(Integer.MAX_VALUE - 20, Integer.MAX_VALUE));
        Check.equal(Long.MIN_VALUE, product(1L << 62, -2));
        Check.equal(1L, product(Long.MIN_VALUE, -1));
        Check.equal(1L, product(1L << 32, 1L << 31));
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
