package wide;

import static wide.Operations.times;

import harness.Kernel;
import harness.Source;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Code of the sizes that generators write. */
final class Generated {
    private static String repeat(int count, IntFunction<String> line) {
        return IntStream.range(0, count).mapToObj(line).collect(Collectors.joining("\n"));
    }

    private static byte[] operator(String body) throws Exception {
        return Source.compile("implements java.util.function.IntUnaryOperator { public int applyAsInt(int x) {" + body + "} }");
    }

    private static Kernel calling(int count, int bound, String body) throws Exception {
        IntUnaryOperator operator = (IntUnaryOperator) Source.instantiate(operator(body));
        return times(count, rng -> operator.applyAsInt(rng.skewed(bound)));
    }

    private static String branches(int count) {
        return "int y = x;" + repeat(count, i -> "if ((x & " + (1 << i % 3) + ") == 0) y += y >>> " + i % 13 + "; else y ^= " + i + ";") + "return y;";
    }

    static void addTo(Map<String, Callable<Kernel>> all) {
        all.put("dense-switch", () -> calling(5000, 600, "switch (x) {" + repeat(600, i -> "case " + i + ": return x * " + i + " + 1;") + "} return 0;"));
        all.put("sparse-switch", () -> calling(5000, 400, "switch (x * x) {" + repeat(400, i -> "case " + i * i + ": return x + " + i + ";") + "} return 0;"));
        all.put("string-switch", () -> calling(2000, 200, "switch (Integer.toHexString(x)) {"
                + repeat(200, i -> "case \"" + Integer.toHexString(i) + "\": return " + i * 7 + ";") + "} return 0;"));
        all.put("large-method", () -> calling(200, 1000, branches(300)));
        all.put("huge-method", () -> calling(10, 1000, branches(2500)));
        all.put("verify", () -> {
            byte[] bytes = operator(branches(300));
            return rng -> ((IntUnaryOperator) Source.instantiate(bytes)).applyAsInt(3);
        });
    }
}
