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

    static final class Cursor {
        int at;
    }

    static class Cell implements Shape, Cloneable {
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

        Cell itself() {
            return this;
        }

        Cell copy() {
            try {
                return (Cell) super.clone();
            } catch (CloneNotSupportedException impossible) {
                throw new AssertionError(impossible);
            }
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

    static final int ROUNDS = Integer.getInteger("rounds", 200);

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
    static Cursor cursor;
    /** Sometimes the same as {@link #cursor}. */
    static Cursor alias;
    static String text;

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

    static String label(int number, boolean flag) {
        return "n" + number + flag;
    }

    static int halve(int value) {
        return value % 2 == 0 ? value / 2 : 3 * value + 1;
    }

    static long halve(long value) {
        return value % 4 != 0 ? value / 4 - 1 : value / 4;
    }

    static int total(int... values) {
        int total = 0;
        for (int value : values) {
            total = total * 3 + value;
        }
        return total;
    }

    static int weigh(Shape... shapes) {
        for (int i = shapes.length - 1; i >= 0; i--) {
            if (shapes[i] instanceof Marked) {
                return shapes[i].size(1 + i);
            }
        }
        return -1;
    }

    static int word(byte[] from, int at) {
        return from[at] & 255 | (from[at + 1] & 255) << 8 | (from[at + 2] & 255) << 16 | from[at + 3] << 24;
    }

    static int swappedWord(byte[] from, int at) {
        return (from[at] & 255) << 8 | from[at + 1] & 255;
    }

    static int search(int[] values, int key) {
        int low = 0;
        int high = values.length - 1;
        while (low <= high) {
            int middle = low + high >>> 1;
            if (values[middle] < key) {
                low = middle + 1;
            } else if (values[middle] > key) {
                high = middle - 1;
            } else {
                return middle;
            }
        }
        return ~low;
    }

    static int orElse(Cell value, int otherwise) {
        return value == null ? otherwise : value.i;
    }

    static int depth(int levels, int value) {
        return levels == 0 ? value : depth(levels - 1, value * 3) - depth(levels / 2, ~value);
    }

    static Cell chain(int value, int links) {
        return links == 0 ? new Cell(value) : new Fragile(value, chain(value + 1, links - 1));
    }

    static int[] spliced(int[] from, int start, int count) {
        int[] to = new int[72];
        System.arraycopy(from, 0, to, start, count);
        return to;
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
        cursor = new Cursor();
        alias = input % 3 == 0 ? cursor : new Cursor();
        text = "The quick brown fox jumps over the lazy dog, ".concat(input % 5 == 0 ? "5 \u20ac" : "twice");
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
                if (round % 25 == 0) {
                    reset(round * 37);
                }
                try {
                    program.run(round % 5 == 0 ? round * 0x9e3779b9 : round % 50);
                } catch (RuntimeException thrown) {
                    mix(thrown);
                }
                if (round % 25 == 24) {
                    mixState();
                }
            }
            System.out.println(name.concat(" ").concat(Long.toHexString(sum)));
        }
    }
}
