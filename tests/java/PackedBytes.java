// modes: -Xmixed
// flags: -Xbatch -XX:Tier4InvocationThreshold=500

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import javax.tools.ToolProvider;

/**
 * Generated methods that move numbers to and from bytes, most of them nearly right, do in compiled code what they
 * did in the interpreter. That includes what they have stored when an index is out of bounds.
 */
public class PackedBytes {
    static final int KERNELS = 150;

    /** The byte numbers of a value, for consecutive places. */
    static int[] order(Random random, int size) {
        int[] order = new int[size];
        int first = random.nextInt(4) == 0 ? random.nextInt(9 - size) : 0;
        boolean descends = random.nextBoolean();
        Arrays.setAll(order, at -> first + (descends ? size - 1 - at : at));
        if (random.nextInt(6) == 0) order[random.nextInt(size)] = random.nextInt(8);
        return order;
    }

    static String body(Random random) {
        StringBuilder body = new StringBuilder("long sum = 0; int narrow = (int) wide;");
        String base = List.of("at", "at", "(at & 15)", "2").get(random.nextInt(4));
        for (int part = random.nextInt(1, 4); part > 0; part--) {
            int size = List.of(2, 3, 4, 4, 8, 8).get(random.nextInt(6)), start = random.nextInt(-1, 6), kind = random.nextInt(5);
            int[] order = order(random, size);
            List<String> steps = new ArrayList<>();
            for (int at = 0; at < size; at++) {
                String array = random.nextInt(25) == 0 ? "other" : "bytes", element = array + "[" + base + " + " + (start + at) + "]";
                String mask = random.nextInt(10) == 0 ? "-1" : "255", shift = random.nextBoolean() ? " >> " : " >>> ";
                steps.add(switch (kind) {
                    case 0 -> element + " = (byte) (wide" + shift + 8 * order[at] + " & " + mask + ");";
                    case 1 -> element + " = (byte) (narrow" + shift + 8 * order[at] + ");";
                    case 2 -> element + " = " + (byte) random.nextInt() + ";";
                    case 3 -> "((" + element + " & " + mask + "L) << " + 8 * order[at] + ")";
                    default -> "((" + element + " & " + mask + ") << " + 8 * order[at] + ")";
                });
            }
            if (random.nextInt(4) == 0) Collections.shuffle(steps, random);
            if (kind < 3 && random.nextInt(6) == 0) steps.add(random.nextInt(size), "sum += other[at];");
            if (kind > 2 && random.nextInt(6) == 0) steps.add(random.nextInt(size), "((other[at + 1] = 9) & 0)");
            String join = List.of(" | ", " + ", " ^ ").get(random.nextInt(3));
            body.append(kind < 3 ? String.join("", steps) : "sum = sum * 31 + (" + String.join(join, steps) + ");");
        }
        return body + "return sum;";
    }

    static String outcome(Method kernel, int seed, int at) throws Exception {
        Random random = new Random(seed);
        byte[] bytes = new byte[32];
        random.nextBytes(bytes);
        Object result;
        try {
            result = kernel.invoke(null, bytes, seed % 2 == 0 ? bytes : bytes.clone(), at, random.nextLong());
        } catch (InvocationTargetException e) {
            result = e.getCause();
        }
        return result + Arrays.toString(bytes);
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(12);
        List<String> bodies = new ArrayList<>();
        StringBuilder source = new StringBuilder("public class Kernels {");
        for (int number = 0; number < KERNELS; number++) {
            bodies.add(body(random));
            source.append("public static long run" + number + "(byte[] bytes, byte[] other, int at, long wide) {" + bodies.get(number) + "}\n");
        }
        Path file = Files.writeString(Path.of("Kernels.java"), source + "}");
        Check.equal(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, file.toString()));
        URL[] here = {Path.of("").toAbsolutePath().toUri().toURL()};
        Class<?> hot = new URLClassLoader(here).loadClass("Kernels"), cold = new URLClassLoader(here).loadClass("Kernels");
        Class<?>[] parameters = {byte[].class, byte[].class, int.class, long.class};
        for (int number = 0; number < KERNELS; number++) {
            Method compiled = hot.getMethod("run" + number, parameters), interpreted = cold.getMethod("run" + number, parameters);
            for (int round = 0; round < 2000; round++) compiled.invoke(null, new byte[32], new byte[32], 1 + round % 9, (long) round);
            for (int seed = 0; seed < 10; seed++) {
                int at = seed < 6 ? random.nextInt(1, 15) : List.of(-3, 0, 22, 26, 29, Integer.MAX_VALUE - 2).get(random.nextInt(6));
                String expected = outcome(interpreted, seed, at), found = outcome(compiled, seed, at);
                Check.that(expected.equals(found), bodies.get(number) + " at " + at + ": " + found + " for " + expected);
            }
        }
    }
}
