package idioms;

import harness.Kernel;
import harness.Rng;
import java.util.Arrays;
import java.util.Map;

/** Matrices and signals, written without a thought for the compiler. */
final class Grids {
    private static final int SIZE = 48;
    private static final int[] NUMBERS = Idioms.numbers(new Rng(1), 1 << 14, 1 << 16);

    static void addTo(Map<String, Kernel> all) {
        double[][] grid = new double[SIZE][SIZE];
        double[][] result = new double[SIZE][SIZE];
        short[] samples = new short[NUMBERS.length];
        float[] levels = new float[NUMBERS.length];
        for (int i = 0; i < NUMBERS.length; i++) {
            grid[i / SIZE % SIZE][i % SIZE] = levels[i] = samples[i] = (short) NUMBERS[i];
        }
        all.put("matrix-rows", rng -> multiply(grid, result));
        all.put("stencil", rng -> smooth(grid, result) + smooth(grid, result));
        all.put("clipping", rng -> amplify(samples.clone()));
        all.put("rectifier", rng -> rectify(levels.clone()));
        all.put("linear-search", rng -> find(NUMBERS, NUMBERS[rng.below(NUMBERS.length)]));

        int[] ints = NUMBERS.clone();
        long[] words = Arrays.stream(NUMBERS).asLongStream().toArray(), mixed = new long[words.length];
        double[] squares = Arrays.stream(NUMBERS).asDoubleStream().toArray(), roots = new double[squares.length];
        all.put("long-products", rng -> mix(words, mixed, rng.nextLong()));
        all.put("square-roots", rng -> roots(squares, roots));
        all.put("filling", rng -> fill(ints, rng.below(100)));
        all.put("reversal", rng -> reverse(ints));
        all.put("arg-max", rng -> indexOfLargest(NUMBERS));
    }

    private static long mix(long[] from, long[] to, long factor) {
        for (int i = 0; i < from.length; i++) {
            to[i] = from[i] * factor + (from[i] >> 7);
        }
        return to[7];
    }

    private static long roots(double[] from, double[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = Math.sqrt(from[i]) + Math.abs(from[i] - 1);
        }
        return (long) to[7];
    }

    private static long fill(int[] values, int value) {
        for (int i = 0; i < values.length; i++) {
            values[i] = value;
        }
        return values[7];
    }

    private static long reverse(int[] values) {
        for (int i = 0, j = values.length - 1; i < j; i++, j--) {
            int first = values[i];
            values[i] = values[j];
            values[j] = first;
        }
        return values[7];
    }

    private static long indexOfLargest(int[] values) {
        int best = 0;
        for (int i = 1; i < values.length; i++) {
            if (values[i] > values[best]) {
                best = i;
            }
        }
        return best;
    }

    private static long multiply(double[][] a, double[][] product) {
        for (int i = 0; i < a.length; i++) {
            Arrays.fill(product[i], 0);
            for (int k = 0; k < a.length; k++) {
                for (int j = 0; j < a.length; j++) {
                    product[i][j] += a[i][k] * a[k][j];
                }
            }
        }
        return (long) product[3][5];
    }

    private static long smooth(double[][] from, double[][] to) {
        for (int i = 1; i < from.length - 1; i++) {
            for (int j = 1; j < from[i].length - 1; j++) {
                to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) / 4;
            }
        }
        return (long) to[3][5];
    }

    private static long amplify(short[] samples) {
        for (int i = 0; i < samples.length; i++) {
            samples[i] = (short) Math.max(Short.MIN_VALUE, Math.min(Short.MAX_VALUE, samples[i] * 3 / 2));
        }
        return samples[7];
    }

    private static long rectify(float[] levels) {
        for (int i = 0; i < levels.length; i++) {
            levels[i] = Math.max(0, levels[i] + 0.5f);
        }
        return (long) levels[7];
    }

    private static long find(int[] values, int wanted) {
        for (int i = 0; i < values.length; i++) {
            if (values[i] == wanted) {
                return i;
            }
        }
        return -1;
    }
}
