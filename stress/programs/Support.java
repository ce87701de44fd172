import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.IntBinaryOperator;

/** The state and classes that generated programs share, and their main method. It prints a checksum for each. */
public abstract class Support {
    interface Shape {
        int size(int scale);

        default int twice(int scale) {
            return size(scale) + size(scale + 1);
        }
    }

    interface Marked {}

    static class Cell implements Shape {
        int i;
        long l;
        float f;
        double d;
        byte b;
        short s;
        char c;
        boolean z;
        volatile int shared;
        Cell next;

        Cell(int i) {
            this.i = i;
        }

        @Override
        public int size(int scale) {
            return i * scale;
        }

        synchronized int bump(int by) {
            return i += 1000 / (by | 2);
        }
    }

    static class Wide extends Cell implements Marked {
        final long extent;

        Wide(int i, long extent) {
            super(i);
            this.extent = extent;
        }

        @Override
        public int size(int scale) {
            return (int) (extent >> scale) + i++;
        }
    }

    static final class Fragile extends Wide {
        Fragile(int i, Cell next) {
            super(i, ~i);
            this.next = next;
        }

        @Override
        public int size(int scale) {
            return next.i % scale;
        }
    }

    record Pair(int left, long right) implements Shape {
        @Override
        public int size(int scale) {
            return left - scale ^ (int) right;
        }
    }

    static final class Failure extends RuntimeException {
        final int code;

        Failure(int code) {
            super(null, null, false, false);
            this.code = code;
        }
    }

    static final int ROUNDS = Integer.getInteger("rounds", 400);

    static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);
    static final VarHandle LONGS = MethodHandles.arrayElementVarHandle(long[].class);
    static final VarHandle CELLS = MethodHandles.arrayElementVarHandle(Cell[].class);
    static final VarHandle WORDS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);

    static int round;
    static long sum;
    static int si;
    static long sl;
    static float sf;
    static double sd;
    static boolean sz;
    static Cell cell;
    static Object object;
    static IntBinaryOperator operator;
    static int[] ints;
    static long[] longs;
    static float[] floats;
    static double[] doubles;
    static byte[] bytes;
    static short[] shorts;
    static char[] chars;
    static boolean[] flags;
    static Cell[] cells;

    abstract void run(int input);

    static void mix(long value) {
        sum = (sum ^ value) * 0x9e3779b97f4a7c15L + (sum >>> 29);
    }

    static void mix(double value) {
        mix(Double.doubleToLongBits(value));
    }

    static void mix(Cell value) {
        if (value != null) {
            mix(value.i + value.l + value.b + value.s + value.c + value.shared + (value.z ? 1 : 0));
            mix(value.f + value.d);
            mix(value.next == null ? 0 : value.next.i);
        }
    }

    static void mix(RuntimeException thrown) {
        mix(thrown instanceof Failure failure ? failure.code : thrown.getClass().getName().length());
    }

    private static void reset(int input) {
        int length = 64 + (input & 15);
        si = input;
        sl = input * 0x123456789L;
        sf = input / 8f;
        sd = input / 3d;
        sz = (input & 1) == 0;
        cell = new Cell(input);
        cell.next = new Wide(3, sl);
        object = cell.next;
        operator = Math::max;
        ints = new int[length];
        longs = new long[length];
        floats = new float[length];
        doubles = new double[length];
        bytes = new byte[length];
        shorts = new short[length];
        chars = new char[length];
        flags = new boolean[length];
        cells = new Cell[length];
        for (int i = 0; i < length; i++) {
            int value = (input + i) * 0x61c88647 >> i;
            longs[i] = (long) value << i;
            doubles[i] = floats[i] = ints[i] = value;
            bytes[i] = (byte) value;
            chars[i] = (char) (shorts[i] = (short) value);
            flags[i] = value < 0;
            cells[i] = i % 8 == 7 ? cell.next : new Cell(value);
        }
    }

    private static void mixState() {
        mix(si + sl + (sz ? 1 : 0));
        mix(sf + sd);
        mix(cell);
        for (int hash : new int[] {
            Arrays.hashCode(ints), Arrays.hashCode(longs), Arrays.hashCode(floats), Arrays.hashCode(doubles),
            Arrays.hashCode(bytes), Arrays.hashCode(shorts), Arrays.hashCode(chars), Arrays.hashCode(flags)
        }) {
            mix(hash);
        }
        for (Cell each : cells) {
            mix(each);
        }
    }

    public static void main(String[] names) throws Exception {
        for (String name : names) {
            Support program = (Support) Class.forName(name).getDeclaredConstructor().newInstance();
            sum = 0;
            for (round = 0; round < ROUNDS; round++) {
                if (round % 16 == 0) {
                    reset(round * 37);
                }
                try {
                    program.run(round % 5 == 0 ? round * 0x9e3779b9 : round % 50);
                } catch (RuntimeException thrown) {
                    mix(thrown);
                }
                if (round % 16 == 15) {
                    mixState();
                }
            }
            System.out.println(name.concat(" ").concat(Long.toHexString(sum)));
        }
    }
}
