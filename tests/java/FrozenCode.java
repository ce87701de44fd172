// since: 21
// modes: -Xint -Xmixed
// flags: --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED -Xbatch -XX:CompileThreshold=20 -XX:ReservedCodeCacheSize=1m
import java.lang.ref.WeakReference;
import java.util.function.IntUnaryOperator;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** Frozen frames keep their classes and their code, and no longer trust what has stopped being true. */
public class FrozenCode {
    static final ContinuationScope SCOPE = new ContinuationScope("test");
    static final int WARM = 20_000;

    static class Shape {
        int sides() { return 3; }
    }

    static class Square extends Shape {
        @Override int sides() { return 4; }
    }

    static Shape shape = new Shape();

    static int sidesAfterYield(int depth) {
        if (depth == 0) Continuation.yield(SCOPE);
        return (depth == 0 ? 0 : sidesAfterYield(depth - 1)) + shape.sides();
    }

    /** Most of the frames are still frozen when the class is loaded, though their continuation is mounted. */
    static void invalidation() throws Exception {
        int[] total = new int[1];
        Continuation continuation = new Continuation(SCOPE, () -> {
            for (int i = 0; i < WARM; i++) sidesAfterYield(3);
            total[0] = sidesAfterYield(199);
        });
        for (int i = 0; i <= WARM; i++) continuation.run();
        shape = (Shape) Class.forName("FrozenCode$Square").getDeclaredConstructor().newInstance();
        continuation.run();
        Check.equal(800, total[0]);
    }

    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = {1, 2, 3, 4};
        public static Runnable pause;

        static int lookUp(int index) {
            pause.run();
            return TABLE[index & 3];
        }

        @Override public int applyAsInt(int rounds) {
            int sum = 0;
            for (int i = 0; i < rounds; i++) sum += lookUp(i);
            return sum;
        }
    }

    static final byte[] PLUGIN = Isolated.classFile("FrozenCode$Plugin");

    static IntUnaryOperator plugin(Runnable pause) throws Exception {
        Class<?> plugin = Isolated.define(PLUGIN);
        plugin.getField("pause").set(null, pause);
        return (IntUnaryOperator) plugin.getConstructor().newInstance();
    }

    /** Only the frames refer to the plugin, while other code pushes theirs out of the cache. */
    static void unloadingAndEviction() throws Exception {
        IntUnaryOperator[] handOver = {plugin(() -> Continuation.yield(SCOPE))};
        WeakReference<Class<?>> plugin = new WeakReference<>(handOver[0].getClass());
        int[] total = new int[1];
        Continuation continuation = new Continuation(SCOPE, () -> total[0] = take(handOver).applyAsInt(WARM));
        for (int i = 0; i < WARM; i++) continuation.run();
        IntUnaryOperator[] others = new IntUnaryOperator[700];
        for (int i = 0; i < others.length; i++) {
            others[i] = plugin(() -> {});
            Check.equal(2500, others[i].applyAsInt(1000));
            if (i % 100 == 0) System.gc();
        }
        Check.that(plugin.get() != null, "the frames keep the class");
        continuation.run();
        Check.equal(WARM / 4 * 10, total[0]);
        while (plugin.get() != null) System.gc();
    }

    static IntUnaryOperator take(IntUnaryOperator[] handOver) {
        IntUnaryOperator plugin = handOver[0];
        handOver[0] = null;
        return plugin;
    }

    static void abandonedFramesKeepNothing() throws Exception {
        IntUnaryOperator[] handOver = {plugin(() -> Continuation.yield(SCOPE))};
        WeakReference<Class<?>> plugin = new WeakReference<>(handOver[0].getClass());
        Continuation continuation = new Continuation(SCOPE, () -> take(handOver).applyAsInt(WARM));
        for (int i = 0; i < WARM; i++) continuation.run();
        continuation = null;
        while (plugin.get() != null) System.gc();
    }

    public static void main(String[] args) throws Exception {
        invalidation();
        unloadingAndEviction();
        abandonedFramesKeepNothing();
    }
}
