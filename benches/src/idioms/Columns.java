package idioms;

import static idioms.Idioms.repeated;

import harness.Kernel;
import harness.Rng;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/** Arithmetic on whole columns of numbers, as a query engine or a model does it. */
final class Columns {
    private static final int LENGTH = 4096;

    static void addTo(Map<String, Kernel> all) {
        int[] ints = Idioms.numbers(new Rng(1), LENGTH, 1 << 20), results = new int[LENGTH];
        float[] xs = new float[LENGTH], ys = new float[LENGTH], floats = new float[LENGTH];
        double[] doubles = new double[LENGTH];
        ByteBuffer little = ByteBuffer.allocate(4 * LENGTH).order(ByteOrder.LITTLE_ENDIAN), big = ByteBuffer.allocate(4 * LENGTH);
        for (int i = 0; i < LENGTH; i++) {
            ints[i] -= 1 << 19;
            doubles[i] = ys[i * 5 % LENGTH] = xs[i] = ints[i] / 1024f;
            little.putInt(ints[i]);
            big.putInt(ints[i]);
        }
        all.put("distances", repeated(rng -> (long) distance(xs, ys)));
        all.put("norms", repeated(rng -> (long) norm(doubles, rng.below(9))));
        all.put("float-range", repeated(rng -> (long) range(xs)));
        all.put("quotients", repeated(rng -> weeks(ints, results)));
        all.put("remainders", repeated(rng -> lastDigits(ints, results)));
        all.put("reversed-copy", repeated(rng -> reversed(ints, results)));
        all.put("signs", repeated(rng -> signs(xs, floats)));
        all.put("integer-signs", repeated(rng -> signs(ints, results)));
        all.put("magnitudes", repeated(rng -> magnitudes(ints, results, xs, floats)));
        byte[] text = String.join(", ", new Rng(1).words(600)).getBytes(StandardCharsets.US_ASCII), capitals = text.clone();
        all.put("capitals", repeated(rng -> capitals(text, capitals)));
        all.put("buffer-sum", repeated(rng -> sum(little)));
        all.put("buffer-decode", repeated(rng -> decode(big, results)));
    }

    private static float distance(float[] a, float[] b) {
        float sum = 0;
        for (int i = 0; i < a.length; i++) {
            float difference = a[i] - b[i];
            sum += difference * difference;
        }
        return sum;
    }

    private static double norm(double[] values, double mean) {
        double sum = 0;
        for (double value : values) {
            sum += Math.sqrt(Math.abs(value - mean)) / 3;
        }
        return sum;
    }

    private static float range(float[] values) {
        float least = Float.POSITIVE_INFINITY, greatest = Float.NEGATIVE_INFINITY;
        for (float value : values) {
            least = Math.min(least, value * 2);
            greatest = Math.max(greatest, value * 2);
        }
        return greatest - least;
    }

    private static long weeks(int[] days, int[] weeks) {
        for (int i = 0; i < days.length; i++) {
            weeks[i] = days[i] / 7;
        }
        return weeks[7];
    }

    private static long lastDigits(int[] from, int[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = from[i] % 10;
        }
        return to[7];
    }

    private static long reversed(int[] from, int[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = from[from.length - 1 - i];
        }
        return to[7];
    }

    private static long signs(float[] from, float[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = Math.signum(from[i]);
        }
        return (long) to[7];
    }

    private static long signs(int[] from, int[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = Integer.signum(from[i]);
        }
        return to[7];
    }

    private static long magnitudes(int[] ints, int[] results, float[] levels, float[] floats) {
        for (int i = 0; i < ints.length; i++) {
            results[i] = Math.abs(ints[i]);
        }
        for (int i = 0; i < levels.length; i++) {
            floats[i] = Math.abs(levels[i]);
        }
        return results[7] + (long) floats[7];
    }

    private static long capitals(byte[] from, byte[] to) {
        for (int i = 0; i < from.length; i++) {
            int letter = from[i];
            to[i] = (byte) (letter >= 'a' && letter <= 'z' ? letter - 32 : letter);
        }
        return to[7];
    }

    private static long sum(ByteBuffer buffer) {
        int sum = 0;
        for (int i = 0; i < buffer.limit(); i += 4) {
            sum += buffer.getInt(i);
        }
        return sum;
    }

    private static long decode(ByteBuffer buffer, int[] to) {
        for (int i = 0; i < to.length; i++) {
            to[i] = buffer.getInt(4 * i);
        }
        return to[7];
    }
}
