package idioms;

import harness.Kernel;
import harness.Rng;
import harness.Size;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** Small programs in the shapes that everyday Java takes. Arguments: SIZE NAME. */
public final class Idioms {
    public static Map<String, Kernel> all() {
        Map<String, Kernel> all = new LinkedHashMap<>();
        Loops.addTo(all);
        Grids.addTo(all);
        Signals.addTo(all);
        Columns.addTo(all);
        Algorithms.addTo(all);
        Languages.addTo(all);
        Library.addTo(all);
        Phases.addTo(all);
        return all;
    }

    static int[] numbers(Rng rng, int count, int bound) {
        int[] numbers = new int[count];
        Arrays.setAll(numbers, i -> rng.below(bound));
        return numbers;
    }

    static Kernel repeated(Kernel kernel) {
        return rng -> {
            long sum = 0;
            for (int i = 0; i < 20; i++) {
                sum += kernel.step(rng);
            }
            return sum;
        };
    }

    public static void main(String[] args) throws Exception {
        Kernel.run(new Size(args).work(2000), all().get(args[1]));
    }
}
