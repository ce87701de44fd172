// flags: -Xbatch -XX:-CacheCompiledCode -XX:CompileThreshold=20 -XX:ReservedCodeCacheSize=2m -Xlog:codecache
// modes: -Xmixed
// absent: code cache is full
import java.lang.ref.WeakReference;
import java.util.function.IntUnaryOperator;

/** Code that has inlined a class does not keep it loaded, and is dropped with it. */
public class CompiledCodeUnloading {
    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = {1, 2, 3, 4};

        @Override public int applyAsInt(int i) { return TABLE[i & 3]; }
    }

    static int apply(IntUnaryOperator operator, int i) {
        return operator.applyAsInt(i);
    }

    static WeakReference<ClassLoader> use(byte[] bytes) throws Exception {
        IntUnaryOperator plugin = (IntUnaryOperator) Isolated.define(bytes).getConstructor().newInstance();
        int sum = 0;
        for (int i = 0; i < 4000; i++) sum += apply(plugin, i);
        Check.equal(10_000, sum);
        return new WeakReference<>(plugin.getClass().getClassLoader());
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Isolated.classFile("CompiledCodeUnloading$Plugin");
        for (int round = 0; round < 12; round++) {
            WeakReference<ClassLoader> loader = use(bytes);
            System.gc();
            Check.that(loader.get() == null, "the loader is collected");
        }
    }
}
