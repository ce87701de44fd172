// collectors: all
// modes: -Xmixed
// flags: -Xmx256m -Xmn200m -XX:MetaspaceSize=8m -Xbatch -XX:CompileThreshold=20 -Xlog:gc
// output: Metadata GC Threshold
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.util.function.IntUnaryOperator;

/** Ten thousand loaders are defined, run until compiled, and dropped. Only their metadata asks for collections. */
public class LoadersLevelOff {
    public static class Plugin implements IntUnaryOperator {
        @Override
        public int applyAsInt(int value) {
            return value * 3 + 1;
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Isolated.classFile("LoadersLevelOff$Plugin");
        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        long[] peaks = new long[2];
        for (int i = 0; i < 10_000; i++) {
            var plugin = (IntUnaryOperator) Isolated.define(bytes).getConstructor().newInstance();
            for (int call = 0; call < 100; call++) Check.equal(call * 3 + 1, plugin.applyAsInt(call));
            if (i % 50 == 0) peaks[i / 5000] = Math.max(peaks[i / 5000], memory.getNonHeapMemoryUsage().getUsed());
        }
        Check.that(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 3000, "classes were unloaded");
        Check.that(peaks[1] < peaks[0] * 3 / 2, "metadata and code grew from " + peaks[0] + " to " + peaks[1]);
    }
}
