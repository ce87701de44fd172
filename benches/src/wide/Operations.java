package wide;

import harness.Kernel;
import harness.Size;
import java.util.LinkedHashMap;
import java.util.Map;

/** Small benchmarks of what no other workload covers. Arguments: SIZE NAME. */
public final class Operations {
    public static Map<String, Kernel> all() throws Exception {
        Map<String, Kernel> all = new LinkedHashMap<>();
        Reflective.addTo(all);
        Services.addTo(all);
        Data.addTo(all);
        Concurrent.addTo(all);
        return all;
    }

    /** A step that sums so many operations. */
    static Kernel times(int count, Kernel operation) {
        return rng -> {
            long sum = 0;
            for (int i = 0; i < count; i++) {
                sum += operation.step(rng);
            }
            return sum;
        };
    }

    public static void main(String[] args) throws Exception {
        Kernel.run(new Size(args).work(2000), all().get(args[1]));
    }
}
