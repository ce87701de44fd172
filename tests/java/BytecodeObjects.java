// flags: -Xmx64m
// flags: -Xmx8g
// flags: -XX:-UseCompressedOops
import java.io.Serializable;
import java.util.List;

/** Fields, arrays, type tests, calls and exceptions, under each form of reference. */
public class BytecodeObjects {
    static class Fields {
        boolean z; byte b; char c; short s; int i; long j; float f; double d; Object o;
        volatile byte vb; volatile int vi; volatile long vj; volatile Object vo;
        static boolean sz; static byte sb; static char sc; static short ss; static long sj; static Object so;
        static volatile double svd; static volatile Object svo;

        boolean z() { return z; }
        int i() { return i; }
        long j() { return j; }
        Object o() { return o; }
    }

    interface Wide {
        double sum(int a, long b, float c, double d, Object e, long f, byte g, double h, Object i);
    }

    static class Adder implements Wide {
        public synchronized double sum(int a, long b, float c, double d, Object e, long f, byte g, double h, Object i) {
            System.gc();
            return a + b + c + d + (Integer) e + f + g + h + (Integer) i;
        }
    }

    static class D1 {}
    static class D2 extends D1 {}
    static class D3 extends D2 {}
    static class D4 extends D3 {}
    static class D5 extends D4 {}
    static class D6 extends D5 {}
    static class D7 extends D6 {}
    static class D8 extends D7 {}
    static class D9 extends D8 {}

    static Object sink;

    public static void main(String[] args) {
        // The second round runs the quickened forms.
        for (int round = 0; round < 2; round++) {
            fields(new Fields());
            arrays(-1);
            typeTests(new D9(), null);
            calls(new Adder(), null);
            exceptions(new Object());
        }
    }

    static void fields(Fields x) {
        x.z = Fields.sz = true;
        x.b = x.vb = Fields.sb = -2;
        x.c = Fields.sc = 0xfffe;
        x.s = Fields.ss = -2;
        x.i = x.vi = -3;
        x.j = x.vj = Fields.sj = Long.MIN_VALUE + 1;
        x.d = Fields.svd = x.f = 1.5f;
        x.o = x.vo = Fields.so = Fields.svo = x;
        Check.that(x.z && x.z() && Fields.sz, "booleans");
        Check.equal(new int[] {-2, -2, -2, 0xfffe, 0xfffe}, new int[] {x.b, x.vb, Fields.sb, x.c, Fields.sc});
        Check.equal(new int[] {-2, -2, -3, -3}, new int[] {x.s, Fields.ss, x.i(), x.vi});
        Check.that(x.j++ == x.vj && x.j() == ++Fields.sj, "longs");
        Check.that(x.d == 1.5 && x.f == Fields.svd, "floating point");
        Check.that(x.o() == x && x.vo == x && Fields.so == x && Fields.svo == x, "references");
        Fields none = null;
        Check.raises(NullPointerException.class, () -> sink = none.o);
        Check.raises(NullPointerException.class, () -> none.vj = 1);
        Check.raises(NullPointerException.class, () -> none.i());
    }

    static void arrays(int negative) {
        for (int length : new int[] {0, 1, 7, 9, 512, 513}) {
            Check.that(java.util.Arrays.stream(new long[length]).allMatch(v -> v == 0), "fresh longs are zero");
            Check.equal("\0".repeat(length), new String(new char[length]));
        }
        byte[] bytes = {-1, 2};
        long[] longs = {1, 2};
        Check.equal(-1, bytes[0]++);
        Check.equal(5, longs[1] += 3);
        Check.equal(-1, new short[] {-1}[0]);
        for (int index : new int[] {-1, 2, Integer.MIN_VALUE}) {
            var thrown = Check.raises(ArrayIndexOutOfBoundsException.class, () -> longs[index] = 0);
            Check.equal("Index " + index + " out of bounds for length 2", thrown.getMessage());
            Check.raises(ArrayIndexOutOfBoundsException.class, () -> sink = bytes[index]);
        }
        int[] none = null;
        Check.raises(NullPointerException.class, () -> sink = none.length);
        Check.raises(NullPointerException.class, () -> none[negative] = 0);
        Check.equal("-1", Check.raises(NegativeArraySizeException.class, () -> sink = new int[negative]).getMessage());
        Check.raises(NegativeArraySizeException.class, () -> sink = new int[0][negative]);
        int[][][] cube = new int[2][3][];
        Check.that(cube.length == 2 && cube[1].length == 3 && cube[1][2] == null, "two of three dimensions");

        Object[] strings = new CharSequence[1];
        strings[0] = null;
        strings[0] = "allowed";
        Check.equal("java.lang.Integer", Check.raises(ArrayStoreException.class, () -> strings[0] = 1).getMessage());
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> strings[1] = 1);
    }

    static void typeTests(Object deep, Object nothing) {
        Check.that(deep instanceof D1 && deep instanceof D7 && deep instanceof D8 && deep instanceof D9, "deep classes");
        Check.that(!((Object) new D8() instanceof D9) && !(deep instanceof List), "unrelated types");
        Check.that(!(nothing instanceof Object) && (D9) nothing == null && (List<?>) nothing == null, "null");
        Object matrix = new String[0][];
        Check.that(matrix instanceof Serializable[] && matrix instanceof CharSequence[][], "covariant arrays");
        Check.that(!(matrix instanceof String[]) && !((Object) new int[0] instanceof Object[]), "other arrays");
        Check.raises(ClassCastException.class, () -> sink = (String) deep);
        Check.raises(ClassCastException.class, () -> sink = (List<?>) deep);
    }

    static void calls(Wide adder, Wide none) {
        Check.that(1 + adder.sum(1, 2, 4, 8, 1600, 32, (byte) 64, 128, 25600) == 27440, "arguments beyond registers");
        Check.raises(NullPointerException.class, () -> none.sum(1, 2, 4, 8, 16, 32, (byte) 64, 128, 256));
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static synchronized void throwWhileLocked(Object lock) {
        synchronized (lock) {
            throw null;
        }
    }

    static void exceptions(Object lock) {
        Check.raises(NullPointerException.class, () -> throwWhileLocked(lock));
        Check.that(!Thread.holdsLock(lock) && !Thread.holdsLock(BytecodeObjects.class), "unwinding unlocks");
        Check.raises(NullPointerException.class, () -> throwWhileLocked(null));
        Check.raises(StackOverflowError.class, () -> recurse(0));

        // A fault within a run of instructions belongs to its own instruction.
        Fields outer = new Fields();
        int line = new Throwable().getStackTrace()[0].getLineNumber();
        try {
            sink = ((Fields) outer.o)
                    .o();
            throw new AssertionError("the field is null");
        } catch (NullPointerException e) {
            Check.equal(line + 3, e.getStackTrace()[0].getLineNumber());
        }
    }
}
