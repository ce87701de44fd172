// modes: -Xmixed
// flags: -Xbatch -XX:CompileThreshold=500

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;
import java.util.Random;
import sun.misc.Unsafe;

/** Loops with a long counter, or over memory outside the heap, do and throw the same optimised as interpreted. */
public class LongLoops {
    static final int BYTES = 2048;
    static final Unsafe U = unsafe();
    static final long MEMORY = U.allocateMemory(BYTES + 128) + 64;
    static final ByteBuffer BUFFER = ByteBuffer.allocateDirect(BYTES).order(ByteOrder.nativeOrder());
    static final int[] INTS = new int[300];

    static Unsafe unsafe() {
        try {
            var field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return (Unsafe) field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** As a memory segment checks an access. */
    static long at(long offset, int size) {
        long address = MEMORY + Objects.checkIndex(offset, (long) BYTES - size + 1);
        if ((address & size - 1) != 0) throw new IllegalArgumentException();
        return address;
    }

    interface Kernel {
        long run(long from, long to, long k, long sum);
    }

    static final Kernel[] KERNELS = {
        (from, to, k, sum) -> { for (long i = from; i < to; i++) INTS[(int) i] += INTS[(int) (i + k)]; return sum; },
        (from, to, k, sum) -> { for (long i = to; i >= from; i -= 3) sum += INTS[(int) (i + k)] * i; return sum; },
        (from, to, k, sum) -> { for (long i = 4 * from; i < 4 * to; i += 4) sum += U.getInt(null, at(i + k, 4)); return sum; },
        (from, to, k, sum) -> { for (int i = (int) from; i < (int) to; i++) U.putInt(null, at(4L * i, 4), i + (int) k); return sum; },
        (from, to, k, sum) -> { for (long i = from; i < to; i++) U.putInt(null, at(4 * i, 4), U.getInt(null, at(4 * (i + k), 4)) + 1); return sum; },
        (from, to, k, sum) -> { for (long i = to; i > from; i--) U.putShort(null, at(2 * i, 2), U.getShort(null, at(2 * (i + k), 2))); return sum; },
        (from, to, k, sum) -> { for (long i = from; i <= to; i++) U.putByte(null, at(i, 1), (byte) (U.getByte(null, at(i + k, 1)) ^ 5)); return sum; },
        (from, to, k, sum) -> { for (long i = from; i < to; i++) sum += U.getLong(null, at(Math.multiplyExact(i, 8L) + 8 * k, 8)); return sum; },
        (from, to, k, sum) -> { for (int i = (int) from; i < (int) to; i++) U.putInt(null, at(4L * (i + (int) k), 4), INTS[i]); return sum; },
        (from, to, k, sum) -> { for (int i = (int) from; i < (int) to; i++) BUFFER.putInt(4 * i, BUFFER.getInt(4 * i + (int) k) * 3); return sum; },
        (from, to, k, sum) -> { for (int i = (int) to; i > (int) from; i--) BUFFER.putInt(4 * i, BUFFER.getInt(4 * i + (int) k) - 1); return sum; },
        (from, to, k, sum) -> { for (int i = (int) from; i < (int) to; i++) BUFFER.put(i, (byte) BUFFER.getShort(2 * i + (int) k)); return sum; },
        (from, to, k, sum) -> { for (long i = from; i < to; i += 2) sum += U.getByte(null, at(i << 2, 1)) + U.getInt(null, at(4 * i, 4)); return sum; },
    };

    static String outcome(int kernel, long[] c) {
        Random random = new Random(kernel);
        Arrays.setAll(INTS, i -> random.nextInt());
        for (int i = -64; i < BYTES + 64; i += 8) U.putLong(MEMORY + i, random.nextLong());
        for (int i = 0; i < BYTES; i += 8) BUFFER.putLong(i, random.nextLong());
        String ending;
        try {
            ending = "" + KERNELS[kernel].run(c[0], c[1], c[2], 0);
        } catch (RuntimeException e) {
            ending = e.getClass().getName();
        }
        long hash = Arrays.hashCode(INTS) + BUFFER.hashCode();
        for (int i = 0; i < BYTES; i += 8) hash = hash * 31 + U.getLong(MEMORY + i);
        return ending + " " + hash;
    }

    /** The first passes every check. The others overlap, fail part of the way, or wrap around. */
    static final long[][] CASES = {{10, 200, 0}, {40, 140, 4}, {40, 140, -4}, {10, 90, -1}, {40, 90, -31}, {40, 90, 31},
            {200, 2100, 0}, {0, 50, -8}, {1L << 32, (1L << 32) + 50, 0}, {1L << 62, (1L << 62) + 50, 0},
            {0, 50, Integer.MAX_VALUE - 20}, {0, Long.MAX_VALUE, 0}, {Long.MIN_VALUE, 50, 0},
            {Long.MAX_VALUE - 40, Long.MAX_VALUE, 41 - Long.MAX_VALUE}};

    public static void trial(long[] bounds) {
        for (int kernel = 0; kernel < KERNELS.length; kernel++) {
            String interpreted = outcome(kernel, bounds);
            for (int i = 0; i < 1000; i++) KERNELS[kernel].run(10, 200, 0, 0);
            String optimised = outcome(kernel, bounds);
            Check.that(interpreted.equals(optimised), kernel + " " + Arrays.toString(bounds) + ": " + interpreted + ", " + optimised);
        }
    }

    /** Each case gets its own copy of this class, since a failed guard is not hoisted again. */
    public static void main(String[] args) throws Exception {
        URL[] path = {LongLoops.class.getProtectionDomain().getCodeSource().getLocation()};
        for (long[] bounds : CASES) {
            new URLClassLoader(path, null).loadClass("LongLoops").getMethod("trial", long[].class).invoke(null, bounds);
        }
    }
}
