// collectors: all
// modes: -Xmixed
// flags: -Xmx64m -XX:MaxMetaspaceSize=32m
// flags: -Xmx64m -XX:MaxMetaspaceSize=32m -XX:+ExplicitGCInvokesConcurrent

import java.lang.invoke.MethodHandles;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.util.function.IntUnaryOperator;

/** Classes go with their loader, and not before. */
public class Unloading {
    public static class Plugin implements IntUnaryOperator {
        static final int[] STATE = new int[8];

        @Override
        public int applyAsInt(int rounds) {
            IntUnaryOperator step = x -> x + STATE.length;
            int sum = 0;
            for (int i = 0; i < rounds; i++) sum = step.applyAsInt(sum);
            return ("" + sum).length() + sum;
        }
    }

    static byte[] bytes;

    static Class<?> define() {
        return Isolated.define(bytes);
    }

    static IntUnaryOperator instance(Class<?> type) throws Exception {
        return (IntUnaryOperator) type.getConstructor().newInstance();
    }

    static Object holder;

    interface Maker {
        Object make(Class<?> type) throws Exception;
    }

    static WeakReference<ClassLoader> hold(Maker maker) throws Exception {
        Class<?> type = define();
        holder = maker.make(type);
        return new WeakReference<>(type.getClassLoader());
    }

    static void isKeptOnlyBy(Maker maker) throws Exception {
        Reference<ClassLoader> loader = hold(maker);
        System.gc();
        Check.that(!loader.refersTo(null), "the loader stays while it is in use");
        holder = null;
        System.gc();
        Check.that(loader.refersTo(null), "the loader goes when it is not");
    }

    static class Empty {}

    static WeakReference<Class<?>> defineHidden() throws Exception {
        byte[] empty = Isolated.classFile("Unloading$Empty");
        return new WeakReference<>(MethodHandles.lookup().defineHiddenClass(empty, true).lookupClass());
    }

    public static void main(String[] args) throws Exception {
        bytes = Isolated.classFile("Unloading$Plugin");
        isKeptOnlyBy(type -> Array.newInstance(type, 0));
        isKeptOnlyBy(type -> Array.newInstance(type, 0, 0));
        isKeptOnlyBy(Unloading::instance);
        isKeptOnlyBy(type -> type);

        Reference<Class<?>> hidden = defineHidden();
        System.gc();
        Check.that(hidden.refersTo(null), "a hidden class goes by itself");

        // Together these are several times the limit on metadata. Some run until they are compiled.
        for (int i = 0; i < 10_000; i++) {
            int rounds = i % 200 == 0 ? 100_000 : 10;
            Check.equal(rounds == 10 ? 82 : 800_006, instance(define()).applyAsInt(rounds));
        }

        Check.equal("Metaspace", Check.raises(OutOfMemoryError.class, () -> {
            for (var kept = new java.util.ArrayList<Class<?>>(); ; ) kept.add(define());
        }).getMessage());
        Check.equal(82, instance(define()).applyAsInt(10));
    }
}
