package wide;

import harness.Kernel;
import harness.Size;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;

/** Small benchmarks of what no other workload covers. Arguments: SIZE NAME. */
public final class Operations {
    private static Kernel named(String name) throws Exception {
        Map<String, Callable<Kernel>> costly = new HashMap<>();
        Generated.addTo(costly);
        costly.put("sockets", Services::sockets);
        if (costly.containsKey(name)) {
            return costly.get(name).call();
        }
        Map<String, Kernel> all = new HashMap<>();
        Reflective.addTo(all);
        Services.addTo(all);
        Data.addTo(all);
        Concurrent.addTo(all);
        return all.get(name);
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
        Kernel.run(new Size(args).work(2000), named(args[1]));
    }
}
