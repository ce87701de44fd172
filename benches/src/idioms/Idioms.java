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

    public static void main(String[] args) throws Exception {
        Kernel.run(new Size(args).work(2000), all().get(args[1]));
    }
}
