package idioms;

import harness.Kernel;
import harness.Rng;
import java.util.Map;

/** Arithmetic in loops. */
final class Loops {
    private static final int[] NUMBERS = Idioms.numbers(new Rng(1), 1 << 14, 1 << 20);
    private static final byte[] BYTES = new byte[NUMBERS.length];
    private static final long[] WORDS = new long[4096];
    private static final double[] SAMPLES = new double[4096];
    private static final byte[][] CELLS = new byte[64][64];

    static {
        for (int i = 0; i < NUMBERS.length; i++) {
            BYTES[i] = (byte) NUMBERS[i];
            WORDS[i % 4096] = NUMBERS[i] * 0x9e3779b97f4a7c15L;
            SAMPLES[i % 4096] = NUMBERS[i] / 1000.0;
            CELLS[i / 64 % 64][i % 64] = (byte) (NUMBERS[i] & 1);
        }
    }

    private int position;
    private long total;

    static void addTo(Map<String, Kernel> all) {
        Loops cursor = new Loops();
        int[] pixels = new int[NUMBERS.length];
        byte[] output = new byte[BYTES.length];
        all.put("collatz", rng -> collatz(100_000 + rng.below(1 << 20)));
        all.put("field-counter", rng -> cursor.drain(NUMBERS));
        all.put("long-counter", rng -> longCounter(NUMBERS, NUMBERS.length));
        all.put("widening-sum", rng -> wideningSum(NUMBERS, rng.below(9)));
        all.put("modular", rng -> modular(rng.below(1000) + 2, 1_000_000_007L));
        all.put("gcd", Loops::divisors);
        all.put("digits", rng -> digits(rng.nextLong() >>> 8));
        all.put("mandelbrot", rng -> mandelbrot(rng.fraction() / 100));
        all.put("statistics", rng -> statistics(SAMPLES));
        all.put("life", rng -> life(CELLS));
        all.put("pixels", rng -> grey(NUMBERS, pixels));
        all.put("narrowing", rng -> pack(NUMBERS, output));
        all.put("bit-set", rng -> intersect(WORDS, rng.nextLong()));
        all.put("histogram", rng -> histogram(BYTES));
        all.put("byte-hash", rng -> byteHash(BYTES));
        all.put("matrix-columns", rng -> columns(SAMPLES, 32));
        all.put("n-body", new Bodies()::advance);
    }

    private static long collatz(int first) {
        long steps = 0;
        for (int start = first; start < first + 200; start++) {
            for (long n = start; n != 1; steps++) {
                n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            }
        }
        return steps;
    }

    private long drain(int[] values) {
        total = 0;
        for (position = 0; position < values.length; position++) {
            total += values[position];
        }
        return total;
    }

    private static long longCounter(int[] values, long count) {
        long sum = 0;
        for (long i = 0; i < count; i++) {
            sum += values[(int) i] ^ i;
        }
        return sum;
    }

    private static long wideningSum(int[] values, int factor) {
        long sum = 0;
        for (int value : values) {
            sum += value * factor + 1;
        }
        return sum;
    }

    private static long modular(long base, long modulus) {
        long sum = 0;
        for (int exponent = 1; exponent < 500; exponent++) {
            long result = 1;
            long square = base;
            for (int rest = exponent; rest > 0; rest /= 2) {
                if (rest % 2 == 1) {
                    result = result * square % modulus;
                }
                square = square * square % modulus;
            }
            sum += result;
        }
        return sum;
    }

    private static long divisors(Rng rng) {
        long sum = 0;
        for (int i = 0; i < 1000; i++) {
            int a = rng.below(1 << 20);
            for (int b = NUMBERS[i]; b != 0; ) {
                int rest = a % b;
                a = b;
                b = rest;
            }
            sum += a;
        }
        return sum;
    }

    private static long digits(long first) {
        long sum = 0;
        for (long value = first; value < first + 1000; value++) {
            for (long rest = value; rest > 0; rest /= 10) {
                sum += rest % 10;
            }
        }
        return sum;
    }

    private static long mandelbrot(double shift) {
        long sum = 0;
        for (int point = 0; point < 1024; point++) {
            double real = point % 32 / 12.0 - 2 + shift;
            double imaginary = point / 32 / 16.0 - 1;
            double x = 0;
            double y = 0;
            for (int i = 0; i < 60 && x * x + y * y < 4; i++, sum++) {
                double next = x * x - y * y + real;
                y = 2 * x * y + imaginary;
                x = next;
            }
        }
        return sum;
    }

    private static long statistics(double[] samples) {
        double least = Double.MAX_VALUE;
        double most = 0;
        double clamped = 0;
        for (double sample : samples) {
            least = Math.min(least, sample);
            most = Math.max(most, sample);
            clamped += sample > 500 ? 500 : sample;
        }
        return Math.round(least + most + clamped);
    }

    private static long life(byte[][] cells) {
        int size = cells.length;
        long alive = 0;
        for (int row = 0; row < size; row++) {
            for (int column = 0; column < size; column++) {
                int neighbours = 0;
                for (int down = -1; down <= 1; down++) {
                    for (int right = -1; right <= 1; right++) {
                        int y = row + down;
                        int x = column + right;
                        if ((down != 0 || right != 0) && y >= 0 && y < size && x >= 0 && x < size) {
                            neighbours += cells[y][x];
                        }
                    }
                }
                alive += neighbours == 3 || neighbours == 2 && cells[row][column] == 1 ? 1 : 0;
            }
        }
        return alive;
    }

    private static long grey(int[] colours, int[] greys) {
        for (int i = 0; i < colours.length; i++) {
            int colour = colours[i];
            greys[i] = Math.min(255, ((colour >> 16 & 255) * 77 + (colour >> 8 & 255) * 150 + (colour & 255) * 29) / 256);
        }
        return greys[7];
    }

    private static long pack(int[] values, byte[] bytes) {
        for (int i = 0; i < values.length; i++) {
            bytes[i] = (byte) (values[i] >> 4);
        }
        return bytes[7];
    }

    private static long intersect(long[] words, long mask) {
        long sum = 0;
        for (int i = 0; i < 400; i++) {
            for (long word = words[i] & mask; word != 0; word &= word - 1) {
                sum += 64 * i + Long.numberOfTrailingZeros(word & ~mask >>> 1 | word & -word);
            }
        }
        return sum;
    }

    private static long histogram(byte[] bytes) {
        int[] counts = new int[256];
        for (byte value : bytes) {
            counts[value & 255]++;
        }
        return counts[7];
    }

    private static long byteHash(byte[] bytes) {
        int hash = 0;
        for (int i = 0; i + 3 < bytes.length; i += 4) {
            int word = bytes[i] & 255 | (bytes[i + 1] & 255) << 8 | (bytes[i + 2] & 255) << 16 | bytes[i + 3] << 24;
            hash ^= Integer.rotateLeft(word * 0xcc9e2d51, 15) * 0x1b873593;
            hash = (hash << 13 | hash >>> 19) * 5 + 0xe6546b64;
        }
        return hash;
    }

    private static long columns(double[] matrix, int size) {
        double[] product = new double[size * size];
        for (int i = 0; i < size; i++) {
            for (int j = 0; j < size; j++) {
                for (int k = 0; k < size; k++) {
                    product[i * size + j] += matrix[i * size + k] * matrix[k * size + j];
                }
            }
        }
        return (long) product[77];
    }

    private static final class Vector {
        final double x;
        final double y;

        Vector(double x, double y) {
            this.x = x;
            this.y = y;
        }

        Vector plus(Vector other, double factor) {
            return new Vector(x + other.x * factor, y + other.y * factor);
        }
    }

    private static final class Bodies {
        long advance(Rng rng) {
            Vector[] places = new Vector[64];
            java.util.Arrays.setAll(places, i -> new Vector(rng.fraction(), rng.fraction()));
            for (int i = 0; i < places.length; i++) {
                Vector force = new Vector(0, 0);
                for (int j = 0; j < places.length; j++) {
                    if (j != i) {
                        Vector apart = places[j].plus(places[i], -1);
                        force = force.plus(apart, 1 / Math.sqrt(apart.x * apart.x + apart.y * apart.y));
                    }
                }
                places[i] = places[i].plus(force, 0.001);
            }
            return (long) (1000 * places[0].x);
        }
    }
}
