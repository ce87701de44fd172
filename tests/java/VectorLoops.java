// modes: -Xmixed
// flags: -Xbatch -XX:Tier4InvocationThreshold=100000 -XX:-UseOnStackReplacement -XX:CompileCommand=dontinline,VectorLoops::run
// flags: -Xbatch -XX:Tier4InvocationThreshold=100000 -XX:-UseOnStackReplacement -XX:CompileCommand=dontinline,VectorLoops::run -XX:MaxVectorSize=32

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Random;
import java.util.Set;

/** Loops that vectors can run give the same results whole as one iteration at a time, overlapping arrays included. */
public class VectorLoops {
    static final int KERNELS = 116;
    /** The kernels that count down, and whose order matters. */
    static final Set<Integer> DESCENDING = Set.of(11, 94);
    /** Long enough for the widest vectors of bytes. */
    static final int LENGTH = 1100;

    static final class Data {
        int[] ints = new int[LENGTH];
        int[] others;
        long[] longs = new long[LENGTH];
        double[] doubles = new double[LENGTH];
        float[] floats = new float[LENGTH];
        byte[] bytes = new byte[LENGTH];
        char[] chars = new char[LENGTH];
        char[] pairs = new char[2 * LENGTH];
        int[] wideInts;
        byte[] quads = new byte[4 * LENGTH];
        long[] scratch;
        int shift;
        int total;
        long wideTotal;
        float sum;
        double wideSum;
        double peak;
        ByteBuffer view = ByteBuffer.wrap(quads).order(ByteOrder.LITTLE_ENDIAN);
        ByteBuffer otherView;
        /** Where a search has ended. */
        int stop;

        Data(int seed) {
            Random random = new Random(seed);
            random.nextBytes(bytes);
            random.nextBytes(quads);
            wideInts = random.ints(2 * LENGTH).toArray();
            for (int i = 0; i < pairs.length; i++) pairs[i] = (char) wideInts[i];
            for (int i = 0; i < ints.length; i++) {
                chars[i] = (char) (ints[i] = (int) (longs[i] = random.nextLong()));
                doubles[i] = floats[i] = random.nextFloat();
            }
            for (float special : new float[] {Float.NaN, 0, -0f, 0.25f}) {
                int place = random.nextInt(LENGTH);
                doubles[place] = floats[place] = special;
            }
            others = random.nextBoolean() ? ints : ints.clone();
            otherView = ByteBuffer.wrap(random.nextBoolean() ? quads : quads.clone());
            shift = random.nextInt(-10, 11);
            wideSum = sum = random.nextBoolean() ? 0f : -0f;
            wideTotal = total = random.nextInt();
        }

        int[] digest() {
            return new int[] {
                Arrays.hashCode(ints), Arrays.hashCode(others), Arrays.hashCode(longs), Arrays.hashCode(doubles),
                Arrays.hashCode(floats), Arrays.hashCode(bytes), Arrays.hashCode(chars), total, Long.hashCode(wideTotal), stop,
                Arrays.hashCode(pairs), Arrays.hashCode(wideInts), Arrays.hashCode(quads), Float.hashCode(sum), Double.hashCode(wideSum), Double.hashCode(peak)
            };
        }
    }

    static void run(int kernel, Data data, int from, int to) {
        int[] a = data.ints, b = data.others;
        long[] longs = data.longs;
        double[] doubles = data.doubles;
        float[] floats = data.floats;
        byte[] bytes = data.bytes, q = data.quads;
        char[] chars = data.chars, p = data.pairs;
        int[] w = data.wideInts;
        int k = data.shift, total = data.total;
        long wide = data.wideTotal;
        float sum = data.sum;
        double wideSum = data.wideSum, peak = data.peak;
        ByteBuffer view = data.view, other = data.otherView;
        switch (kernel) {
            case 0 -> { for (int i = from; i < to; i++) a[i] = (b[i + k] * k + a[i]) >> 2; }
            case 1 -> { for (int i = from; i < to; i++) a[i + 3] = b[i] ^ i; }
            case 2 -> { for (int i = from; i < to; i++) a[i + 1] = a[i] + 1; }
            case 3 -> { for (int i = from; i < to; i++) total += a[i] * (bytes[i] & 255) - chars[i]; }
            case 4 -> { for (int i = from; i < to; i++) total = 31 * total + bytes[i]; }
            case 5 -> { for (int i = from; i < to; i++) total = Math.max(total, a[i] >>> 1); }
            case 6 -> { for (int i = from; i < to; i++) wide += a[i] + (longs[i] << 3); }
            case 7 -> { for (int i = from; i < to; i++) doubles[i] += Math.sqrt(doubles[i + 1]) / 3; }
            case 8 -> { for (int i = from; i < to; i++) floats[i] = floats[i] * a[i] - k; }
            case 9 -> { for (int i = from; i < to; i++) bytes[i] = (byte) (bytes[i + k] + k); }
            case 10 -> { for (int i = from; i < to; i++) chars[i] = (char) (chars[i] * 3 + (bytes[i] << 4)); }
            case 11 -> { for (int i = to - 1; i >= from; i--) a[i] = b[i + k] - -a[i + 8]; }
            case 12 -> { for (int i = from; i < to; i++) if (a[i] > k) total += 3; }
            case 13 -> { for (int i = from; i < to; i++) floats[i] = -Math.abs(floats[i] - 0.5f); }
            case 14 -> { for (int i = from; i < to; i++) if (a == b) a[i] += k; else b[i] -= a[i + 1]; }
            case 15 -> { for (int i = from; i < to; i++) for (int j = 0; j < 3; j++) total = total * 7 + a[i + j]; }
            case 16 -> { for (int i = from; i < to; i++) if (bytes[i] == k) a[i]++; else total ^= i; }
            case 17 -> { for (int i = from; i < to; i++) longs[i] = longs[i] * longs[i + 1] + (longs[i] >> 7) + (longs[i] >> 63); }
            case 18 -> { for (int i = from; i < to; i++) bytes[i] = (byte) Math.min(100, bytes[i] * 3 / 2); }
            case 19 -> { for (int i = from; i < to; i++) chars[i] = (char) ((short) a[i] >> (byte) k + (char) a[i] / 4); }
            case 20 -> { for (int i = from; i < to; i++) bytes[i] = (byte) (chars[i] + 1); }
            case 21 -> { for (int i = from; i < to; i++) chars[i] = (char) ((short) a[i] / 8 + (byte) a[i] / 2 + (char) a[i] / 4); }
            case 22 -> { for (int i = from; i < to; i++) a[i] += b[100] * 3; }
            case 23 -> { for (int i = from; i < to; i++) floats[i] = Math.min(0.75f, Math.max(floats[i] - 0.25f, 0)); }
            case 24 -> { for (int i = from; i < to; i++) doubles[i] = Math.max(-0.0, Math.min(doubles[i] * k, 0)); }
            case 25 -> { for (int i = from; i < to; i++) doubles[i] = doubles[i] > doubles[i + 1] ? doubles[i] : doubles[i + 1]; }
            case 26 -> { for (int i = from; i < to; i++) floats[i] = floats[i] <= 0.5f ? 2 : floats[i + 2]; }
            case 27 -> { for (int i = from; i < to; i++) floats[i] = floats[i] < 0 ? 0 : floats[i]; }
            case 28 -> { for (int i = from; i < to; i++) if (a[i] > total) total = a[i]; }
            case 29 -> { for (int i = from; i < to; i++) if (bytes[i] == k) total++; }
            case 30 -> { for (int i = from; i < to; i++) bytes[i] = bytes[i] != bytes[i + 1] ? bytes[i] : 7; }
            case 31 -> { for (int i = from; i < to; i++) if (bytes[i] == (byte) k) { data.stop = i; break; } }
            case 32 -> { for (int i = from; i < to; i++) { if (a[i] >= 2_120_000_000) { data.stop = i; break; } total += a[i]; b[i]++; } }
            case 33 -> { for (int i = from; i < to; i++) { if (!(doubles[i] < 0.99)) { data.stop = i; break; } doubles[i] *= 2; } }
            case 34 -> { for (int i = from; i < to; i++) if ((chars[i] & 127) == 5 || bytes[i] + 256 == 3) { data.stop = i; break; } }
            case 35 -> { for (int i = from; i < to; i++) bytes[i] = bytes[i] == (byte) k ? (byte) total : bytes[i]; }
            case 36 -> {
                // The vector of `k` lives across an allocation, which now and then enters the VM.
                for (int i = from; i < to; i++) a[i] += k;
                data.scratch = new long[8000];
                for (int i = from; i < to; i++) a[i] ^= k;
            }
            case 37 -> { for (int i = from; i < to; i++) longs[i] = bytes[i] == k ? -longs[i] : longs[i] + chars[i]; }
            case 38 -> { for (int i = from; i < to; i++) a[i] = (int) (floats[i] * a[i] * 3); }
            case 39 -> { for (int i = from; i < to; i++) a[i] = (int) (doubles[i] * a[i] * 3); }
            case 40 -> { for (int i = from; i < to; i++) longs[i] = (long) (doubles[i] * longs[i] * 3); }
            case 41 -> { for (int i = from; i < to; i++) doubles[i] = (bytes[i] & 255) * 0.5 + (a[i] - k) + (short) a[i]; }
            case 42 -> { for (int i = from; i < to; i++) total += Long.bitCount(longs[i] ^ longs[i + 1]); }
            case 43 -> { for (int i = from; i < to; i++) total ^= Integer.bitCount(a[i]) * k; }
            case 44 -> { for (int i = from; i < to; i++) longs[i] = Math.round(doubles[i] * k * 8) + Long.bitCount(longs[i]); }
            case 45 -> { for (int i = from; i < to; i++) bytes[i] = (byte) Math.round(floats[i] * k); }
            case 46 -> { for (int i = from; i < to; i++) doubles[i] = Math.floor(doubles[i] * k) + Math.ceil(doubles[i] * 9) * Math.rint(a[i] / 4.0); }
            case 47 -> { for (int i = from; i < to; i++) floats[i] = Math.fma(floats[i], k, floats[i + 1]); }
            case 48 -> { for (int i = from; i < to; i++) doubles[i] = Math.fma(doubles[i], doubles[i], k); }
            case 49 -> { for (int i = from; i < to; i++) { bytes[i] = (byte) (longs[i] >> 9); chars[i] = (char) (longs[i] + k); } }
            case 50 -> { for (int i = from; i < to; i++) a[i] = (int) (((a[i] & 0xffffffffL) * k + (a[i] * 3 - k)) >> 7); }
            case 51 -> { for (int i = from; i < to; i++) b[i + k] = (int) (a[i] * 0.75) + (int) (long) b[100]; }
            case 52 -> { for (int i = from; i < to; i++) floats[i] = (float) Math.sqrt(floats[i]) + (float) Math.floor(floats[i] * k) + (float) (floats[i] / 3.0); }
            case 53 -> { for (int i = from; i < to; i++) floats[i] = Math.min(floats[i] * k, -floats[i + 1] * k); }
            case 54 -> { for (int i = from; i < to; i++) doubles[i] = Math.max(doubles[i] * k, -doubles[i + 1] * k); }
            case 55 -> { for (int i = from; i < to; i++) { floats[i] = (float) (floats[i] * 0.3 + doubles[i]) - a[i]; a[i] = (int) (floats[i] * 2); } }
            case 56 -> { for (int i = from; i < to; i++) { longs[i] += Float.floatToRawIntBits(floats[i]); floats[i] = doubles[i] < 0.5 ? -floats[i] : 3; } }
            case 57 -> { for (int i = from; i < to; i++) wide = Math.max(wide, Math.min(longs[i], longs[i + 1])); }
            case 58 -> { for (int i = from; i < to; i++) a[i] = a[i] << k ^ a[i] >> b[i + 1] ^ k >>> i ^ Integer.rotateRight(a[i], 5); }
            case 59 -> { for (int i = from; i < to; i++) longs[i] = longs[i] >>> k ^ longs[i] << a[i] ^ Long.rotateLeft(longs[i], 41); }
            case 60 -> { for (int i = from; i < to; i++) longs[i] = longs[i] >> (int) longs[i + 1] + k; }
            case 61 -> { for (int i = from; i < to; i++) longs[i] += Math.min(a[i] * 3, k); }
            case 62 -> { int i = from; if (i < to) do a[i] = b[i + k] * 3 + 1; while (++i < to); }
            case 63 -> { for (int i = from; i + 5 <= to + 4; i++) total += a[i + 5]; }
            case 64 -> { for (int i = from; i < to; i++) a[i] += p[2 * i] * p[2 * i + 1] + q[4 * i - 40] - q[2 * i]; }
            case 65 -> { for (int i = from; i < to; i++) longs[i] += p[2 * i + 1] + (long) q[4 * i + 3] + w[2 * i]; }
            case 66 -> { for (int i = to - 1; i >= from; i--) total ^= p[2 * i + k] * q[4 * i]; }
            case 67 -> { for (int i = 2 * from; i + 1 < 2 * to; i += 2) { w[i] = w[i + k] + i; w[i + 1] = w[i + k + 1] + (i + 1); } }
            case 68 -> { for (int i = 4 * from; i < 4 * to; i += 4) { q[i] ^= k; q[i + 1] ^= k; q[i + 2] ^= k; q[i + 3] ^= k; } }
            case 69 -> { for (int i = 2 * from; i < 2 * to; i += 2) { total = 31 * total + p[i]; total = 31 * total + p[i + 1]; } }
            case 70 -> { for (int i = 2 * from; i < 2 * to; i += 2) { p[i] += 3; p[i + 1] += 4; } }
            case 71 -> { for (int i = 2 * from; i < 2 * to; i += 2) { w[i] += wide; w[i + 1] += wide++; } }
            case 72 -> { for (int i = from; i < to; i++) total *= a[i] | 1; }
            case 73 -> { for (int i = from; i < to; i++) wide *= longs[i] | 1; }
            case 74 -> { for (int i = from; i < to; i++) chars[i] = (char) ((chars[i] >> 3) + (bytes[i] >> 2) + Math.abs(bytes[i])); }
            case 75 -> { for (int i = from; i < to; i++) a[i] = Integer.reverseBytes(a[i]) + Integer.numberOfLeadingZeros(a[i]); }
            case 76 -> { for (int i = from; i < to; i++) longs[i] = Long.reverseBytes(longs[i]) + Long.numberOfLeadingZeros(longs[i]); }
            case 77 -> { for (int i = from; i < to; i++) a[i] = q[4 * i] + 3 * q[4 * i + 1] - 5 * q[4 * i + 2] + (q[4 * i + 3] & 255) * q[4 * i + 4]; }
            case 78 -> { for (int i = from; i < to; i++) longs[i] = (long) w[2 * i] * w[2 * i + 1] + q[4 * i + 1] - 7L * q[4 * i + 2] + p[2 * i] - 3L * p[2 * i + 1]; }
            case 79 -> { for (int i = from; i < to; i++) { a[i] = p[2 * i]; b[i] += 3 * p[2 * i + 1] - p[2 * i - 1]; } }
            case 80 -> { for (int i = to - 1; i >= from; i--) total ^= q[2 * i] * 9 - q[2 * i + 1]; }
            case 81 -> { for (int i = from; i < to; i++) { if (q[2 * i] == k) { data.stop = i; break; } total += q[2 * i + 1]; } }
            case 82 -> { for (int i = from; i < to; i++) wide = Math.min(wide, Math.max(longs[i], longs[i + 1])); }
            case 83 -> { for (int i = from; i < to; i++) a[i] = a[i] / 7 + a[i] % 10 - a[i] / -3 + bytes[i] / 5; }
            case 84 -> { for (int i = from; i < to; i++) a[i] = (int) (a[i] * 0xfedcba98L >>> 35) ^ (int) (a[i] * 12345L >> 32) ^ chars[i] / 1000; }
            case 85 -> { for (int i = from; i < to; i++) a[i] = (int) (a[i] * 0x1fedcba98L >> 35) + (int) (a[i] * 77L >> 31); }
            case 86 -> { for (int i = from; i < to; i++) a[i] = b[LENGTH - 1 - i] + 1; }
            case 87 -> { for (int i = from; i < to; i++) q[2000 - i] = bytes[i]; }
            case 88 -> { for (int i = from, j = LENGTH - from; i < to; i++, j--) p[j] = (char) (chars[i] - q[j]); }
            case 89 -> { for (int i = from; i < to; i++) longs[i] += (int) (floats[LENGTH - i] * 100) + w[1500 - i]; }
            case 90 -> { for (int i = from; i < to; i++) if (bytes[i] == q[LENGTH - i]) { data.stop = i; break; } }
            case 91 -> { for (int i = from; i < to; i++) sum += (float) Math.sqrt(chars[i]) / 3; }
            case 92 -> { for (int i = from; i < to; i++) wideSum = wideSum * 0.5 - Math.sqrt(chars[i]) / (a[i] | 1) + Math.sqrt(bytes[i] + 200); }
            case 93 -> { for (int i = from; i < to; i++) { wideSum += Math.sqrt(chars[i]); sum -= a[i] / 7f; } }
            case 94 -> { for (int i = to - 1; i >= from; i--) sum += a[i] / 7f; }
            case 95 -> { for (int i = from; i < to; i++) floats[i] = Math.signum(floats[i] * k); }
            case 96 -> { for (int i = from; i < to; i++) doubles[i] = Math.signum(doubles[i] * k); }
            case 97 -> { for (int i = from; i < to; i++) a[i] = view.getInt(4 * i + k + 10); }
            case 98 -> { for (int i = from; i < to; i++) view.putInt(4 * i, other.getInt(4 * i + k) + 1); }
            case 99 -> { for (int i = from; i < to; i++) view.putShort(2 * i, (short) (q[i] + other.getShort(2 * i + 64))); }
            case 100 -> { for (int i = from; i < to; i++) view.put(i + k, q[i]).putInt(4 * i, a[i]); }
            case 101 -> { for (int i = from; i < to; i++) if (bytes[i] >= '0' && bytes[i] <= '9') total++; }
            case 102 -> { for (int i = from; i < to; i++) { int c = bytes[i] & 255; bytes[i] = (byte) (c >= 100 && c <= 250 ? c - 32 : c); } }
            case 103 -> { for (int i = from; i < to; i++) { int c = bytes[i]; bytes[i] = (byte) (c < -100 || c > 200 ? 7 : c); } }
            case 104 -> { for (int i = from; i < to; i++) if (chars[i] > 40_000 && chars[i] < 40_100) { data.stop = i; break; } }
            case 105 -> { for (int i = from; i < to; i++) a[i] = a[i] > -1_000_000_000 && a[i] < 900_000_000 ? k : a[i]; }
            case 106 -> { for (int i = from; i < to; i++) longs[i] = Long.compareUnsigned(longs[i], longs[i + 1]) < 0 ? 1 : longs[i]; }
            case 107 -> { for (int i = from; i < to; i++) sum = Math.min(sum, floats[i] * k * (bytes[i] >>> 31)); }
            case 108 -> { for (int i = from; i < to; i++) wideSum = Math.max(wideSum, (a[i] >> 31) * 0.0 * Math.sqrt(chars[i] - 40)); }
            case 109 -> { for (int i = from; i < to; i++) { sum = Math.max(a[i] * 0.5f, sum); floats[i] = 1; } }
            case 110 -> { for (int i = from; i < to; i++) { wideSum = Math.min(wideSum, doubles[i]); sum = Math.max(sum, floats[i]); } }
            case 111 -> { for (int i = from; i < to; i++) a[i] = Integer.numberOfTrailingZeros(a[i] & 0xf00); }
            case 112 -> { for (int i = from; i < to; i++) longs[i] = Long.numberOfTrailingZeros(longs[i] << 60); }
            case 113 -> { for (int i = from; i < to; i++) { wideSum += Math.sqrt(chars[i]) / (a[i] | 1) - 1e-7; peak = Math.max(wideSum, peak); } }
            case 114 -> { for (int i = from; i < to; i++) { wideSum -= Math.sqrt(chars[i]) / (a[i] | 1); peak = Math.min(Math.min(peak, doubles[i]), wideSum); } }
            default -> { for (int i = from; i < to; i++) a[i] = a[i] <= b[i + 9] ? k : a[i]; }
        }
        data.total = total;
        data.wideTotal = wide;
        data.sum = sum;
        data.wideSum = wideSum;
        data.peak = peak;
    }

    public static void main(String[] args) {
        for (int seed = 0; seed < 4400; seed++) {
            checkText(new Random(seed));
            Data whole = new Data(seed);
            run(seed % KERNELS, whole, 10 + seed % 7, end(seed));
            // Only late, so that the compiler's profile has long loops.
            if (seed >= 3300) {
                Data stepped = new Data(seed);
                for (int i = 10 + seed % 7; i < end(seed) && stepped.stop == 0; i++) {
                    int step = DESCENDING.contains(seed % KERNELS) ? end(seed) + 9 + seed % 7 - i : i;
                    run(seed % KERNELS, stepped, step, step + 1);
                }
                Check.that(Arrays.equals(stepped.digest(), whole.digest()), "seed " + seed);
            }
        }
    }

    /** The library keeps wide text in arrays of bytes, and has loops of its own over them. */
    static void checkText(Random random) {
        char[] chars = new char[random.nextInt(1, 300)];
        for (int i = 0; i < chars.length; i++) {
            chars[i] = (char) (random.nextInt(30) + (i % 9 == 0 ? 0x430 : 'a'));
        }
        String replaced = new String(chars).replace('e', '\u4e00');
        int last = -1;
        for (int i = 0; i < chars.length; i++) {
            Check.equal(chars[i] == 'e' ? '\u4e00' : chars[i], replaced.charAt(i));
            last = chars[i] == '\u0431' ? i : last;
        }
        Check.equal(last, replaced.lastIndexOf('\u0431'));
    }

    static int end(int seed) {
        return seed % 29 == 0 ? seed % 31 : LENGTH - 10 - seed % 167;
    }
}
