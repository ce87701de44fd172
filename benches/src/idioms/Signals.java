package idioms;

import static idioms.Idioms.repeated;

import harness.Kernel;
import harness.Rng;
import java.util.Map;
import java.util.Random;

/** Loops over samples and pixels, in the forms that people give them when they tune by hand. */
final class Signals {
    private static final int LENGTH = 4096;
    private static final int[] NUMBERS = Idioms.numbers(new Rng(1), LENGTH, 1 << 16);

    static void addTo(Map<String, Kernel> all) {
        int[] ints = new int[LENGTH];
        short[] stereo = new short[2 * LENGTH];
        byte[] pixels = new byte[4 * LENGTH];
        float[] levels = new float[LENGTH], others = new float[LENGTH], floats = new float[LENGTH];
        long[] words = new Random(1).longs(LENGTH).toArray(), longs = new long[LENGTH];
        for (int i = 0; i < pixels.length; i++) {
            pixels[i] = (byte) (stereo[i / 2] = (short) NUMBERS[i * 7 % LENGTH]);
            others[i * 5 % LENGTH] = levels[i % LENGTH] = NUMBERS[i % LENGTH];
        }
        all.put("float-roots", repeated(rng -> roots(levels, floats)));
        all.put("float-minima", repeated(rng -> minima(levels, others, floats)));
        all.put("mixed-precision", repeated(rng -> rescale(levels, floats, words, longs)));
        all.put("bottom-tested", repeated(rng -> bottomTested(NUMBERS, ints, LENGTH)));
        all.put("unrolled-by-hand", repeated(rng -> unrolled(NUMBERS, ints, rng.below(9))));
        all.put("channels", repeated(rng -> invert(pixels)));
        all.put("interleaved", repeated(rng -> energy(stereo, ints)));
        all.put("luminance", repeated(rng -> luminance(pixels, ints)));
        all.put("long-maximum", repeated(rng -> largest(words)));
        all.put("shifts", repeated(rng -> shift(NUMBERS, ints, rng.below(9))));
        all.put("rotations", repeated(rng -> rotate(words, longs)));
        all.put("exact-sums", repeated(rng -> exactSum(NUMBERS, 1L << 20 + rng.below(14))));
    }

    private static long roots(float[] from, float[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = (float) Math.sqrt(from[i]);
        }
        return (long) to[7];
    }

    private static long minima(float[] a, float[] b, float[] to) {
        for (int i = 0; i < a.length; i++) {
            to[i] = Math.min(a[i], b[i]);
        }
        return (long) to[7];
    }

    private static long rescale(float[] from, float[] to, long[] words, long[] results) {
        for (int i = 0; i < from.length; i++) {
            to[i] = from[i] * 0.3f;
            results[i] = words[i] + 1;
        }
        return (long) to[7] + results[7];
    }

    private static long bottomTested(int[] from, int[] to, int count) {
        int i = 0;
        do {
            to[i] = from[i] * 3 + 1;
        } while (++i < count);
        return to[7];
    }

    private static long unrolled(int[] from, int[] to, int bias) {
        for (int i = 0; i + 3 < from.length; i += 4) {
            to[i] = from[i] + bias;
            to[i + 1] = from[i + 1] + bias;
            to[i + 2] = from[i + 2] + bias;
            to[i + 3] = from[i + 3] + bias;
        }
        return to[7];
    }

    private static long invert(byte[] pixels) {
        for (int i = 0; i < pixels.length; i += 4) {
            pixels[i] = (byte) ~pixels[i];
            pixels[i + 1] = (byte) ~pixels[i + 1];
            pixels[i + 2] = (byte) ~pixels[i + 2];
            pixels[i + 3] = (byte) ~pixels[i + 3];
        }
        return pixels[7];
    }

    private static long energy(short[] stereo, int[] sums) {
        for (int i = 0; i < sums.length; i++) {
            sums[i] = stereo[2 * i] * stereo[2 * i] + stereo[2 * i + 1] * stereo[2 * i + 1];
        }
        return sums[7];
    }

    private static long luminance(byte[] pixels, int[] to) {
        for (int i = 0, j = 0; i < pixels.length; i += 4, j++) {
            to[j] = (pixels[i] & 255) * 77 + (pixels[i + 1] & 255) * 150 + (pixels[i + 2] & 255) * 29;
        }
        return to[7];
    }

    private static long largest(long[] words) {
        long most = Long.MIN_VALUE;
        for (long word : words) {
            most = Math.max(most, word);
        }
        return most;
    }

    private static long shift(int[] from, int[] to, int count) {
        for (int i = 0; i < from.length; i++) {
            to[i] = from[i] << count ^ from[i] >> count;
        }
        return to[7];
    }

    private static long rotate(long[] from, long[] to) {
        for (int i = 0; i < from.length; i++) {
            to[i] = Long.rotateLeft(from[i], 27);
        }
        return to[7];
    }

    private static long exactSum(int[] quantities, long price) {
        long total = 0;
        for (int quantity : quantities) {
            total = Math.addExact(total, Math.multiplyExact(price, quantity));
        }
        return total;
    }
}
