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
