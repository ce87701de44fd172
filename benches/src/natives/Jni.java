package natives;

import harness.Kernel;
import harness.Size;
import java.util.function.IntToLongFunction;

/** Calls through JNI, both ways. Arguments: SIZE NAME. */
public final class Jni {
    int count;
    double weight = 2.5;
    Jni link = this;

    static native void prepare();
    static native int add(int a, int b);
    native long mixed(long a, Object b, double c, int d);
    native Object same(Object object);
    native int fields(int value);
    static native long callBack(Jni receiver, int value);
    static native int arrays(byte[] bytes, int value);
    static native String strings(String text, int skip);
    static native int references(Object[] objects);

    int step(int value, Object other) {
        return other == this ? value + 1 : value;
    }

    static long twice(long value) {
        return 2 * value;
    }

    static Kernel times(int count, IntToLongFunction operation) {
        return rng -> {
            long sum = 0;
            for (int i = 0, first = rng.below(1000); i < count; i++) {
                sum += operation.applyAsLong(first + i);
            }
            return sum;
        };
    }

    static Kernel kernel(String name) {
        Jni jni = new Jni();
        byte[] bytes = new byte[64];
        Object[] objects = {jni, "text", jni, bytes};
        switch (name) {
            case "calls": return times(5000, i -> add(i, 1) + jni.mixed(i, bytes, 0.5 * i, 2) + (jni.same(jni) == jni ? 1 : 0));
            case "fields": return times(5000, jni::fields);
            case "callbacks": return times(1000, i -> callBack(jni, i));
            case "arrays": return times(2000, i -> arrays(bytes, i));
            case "strings": return times(1000, i -> strings("/var/lib/application/data.db", i).length());
            case "references": return times(500, i -> references(objects));
            default: throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(Library.path().toString());
        prepare();
        Kernel.run(new Size(args).work(2000), kernel(args[1]));
    }
}
