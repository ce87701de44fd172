import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;

/** The Java side of natives.c, which checks its own half with assert. The argument is the library's path. */
public class Natives {
    static long total;
    boolean flag;
    byte small = -3;
    char letter = 'é';
    float ratio = 1.5f;
    volatile double wide;
    Object link;

    static class Child extends Natives {
        @Override
        int id() {
            return 2;
        }
    }

    int id() {
        return 1;
    }

    static double mix(boolean a, byte b, char c, short d, int e, long f, float g, double h, String i) {
        return (a ? 1 : 0) + b + c + d + e + f + g + h + i.length();
    }

    static void fail() {
        throw new IllegalStateException("from Java");
    }

    static void record(String name) {
        Check.equal(name, Thread.currentThread().getName());
        total++;
    }

    /** More arguments of each kind than there are registers. */
    static native double weigh(byte a, float b, long c, double d, int[] e, short f, float g, float h, float i, char j,
            float k, float l, float m, int n, double o, double p, boolean q, String r);
    static native int over(int value);
    static native int over(String value);
    static native int registered();
    static native void missing();
    synchronized native void fields();
    static native void calls();
    static native String strings(String text);
    static native void arrays(int[] numbers, String[] texts);
    static native void exceptions();
    static native void references();
    static native ByteBuffer buffers(ByteBuffer buffer);
    static native Object[] reflect(Method method, Field field);
    static native void attach();
    static native Object untidy(Object object, int depth);
    static native void recurse();
    static native void rebind();
    static native void unbind();
    static native byte aByte();
    static native char aChar();
    static native short aShort();
    static native boolean aBoolean();
    static native void misuse(int mistake, Object object);
    static native void enter(Object monitor);
    static native void crash();
    static native int exhaust(boolean weak);

    /** A virtual thread that ends gives its monitors up, as a platform thread does. Its carrier does not keep them. */
    static void endInMonitor() throws Exception {
        Object monitor = new Object();
        Runnable task = () -> enter(monitor);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        synchronized (monitor) {
            Check.that(Thread.holdsLock(monitor), "the monitor is free");
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        if (args.length > 1) {
            if (args[1].equals("crash")) crash();
            if (args[1].equals("exhaust")) {
                for (int round = 0; round < 4; round++) {
                    int count = exhaust(round % 2 == 1);
                    Check.that(count > 60_000 && count <= 65_536, count + " references");
                }
                return;
            }
            Runnable deeper = () -> misuse(-1, "kept for too long");
            deeper.run();
            misuse(Integer.parseInt(args[1]), new Natives());
            return;
        }
        for (int round = 0; round < 3; round++) {
            Check.equal(-1 + 2 * 2 + 3 * 3 + 4 * 4 + 5 * 5 - 6 * 6 + 49 + 64 + 81 + 100 + 121 + 144 + 169 + 196 + 225 + 256 + 17 + 18.0,
                    weigh((byte) -1, 2, 3, 4, new int[5], (short) -6, 7, 8, 9, (char) 10, 11, 12, 13, 14, 15, 16, true, null));
        }
        Check.equal(new int[] {8, 3, 42}, new int[] {over(7), over("abc"), registered()});
        Check.equal("'void Natives.missing()'", Check.raises(UnsatisfiedLinkError.class, Natives::missing).getMessage());

        Natives object = new Natives();
        object.fields();
        Check.that(object.flag && object.wide == -1.5 + 'é' && object.link == object && total == 1L << 40, "fields");
        calls();
        Check.equal("€\0", strings("a\0€"));
        int[] numbers = {1, 2, 3};
        String[] texts = {"a", null};
        arrays(numbers, texts);
        Check.equal(new Object[] {new int[] {10, 20, 30}, new String[] {"a", "a"}}, new Object[] {numbers, texts});
        Check.equal("from C", Check.raises(ArithmeticException.class, Natives::exceptions).getMessage());
        references();
        Check.equal(7, buffers(ByteBuffer.allocateDirect(8).put(3, (byte) 7)).get(1));
        Object[] members = {Natives.class.getDeclaredMethod("id"), Natives.class.getDeclaredField("total")};
        Check.equal(members, reflect((Method) members[0], (Field) members[1]));
        total = 0;
        attach();
        // The visitor detached without leaving this monitor.
        synchronized (Natives.class) {
            Check.equal(1, total);
        }
        if (Runtime.version().feature() >= 21) endInMonitor();
        Check.that(untidy(object, 3) == object, "a weak reference is returned as its object");
        for (int round = 0; round < 2; round++) Check.raises(StackOverflowError.class, Natives::recurse);
        rebind();
        Check.equal(new long[] {-0x80, 0xff80, -0x80, 0x8765ff80}, new long[] {aByte(), aChar(), aShort(), registered()});
        Check.that(!aBoolean(), "only a jboolean's own byte counts");
        unbind();
        Check.raises(UnsatisfiedLinkError.class, Natives::registered);
        Check.equal(8, over(7));
        System.out.println("passed");
    }
}
