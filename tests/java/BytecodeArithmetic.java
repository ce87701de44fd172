/** The edge cases of every arithmetic, conversion and comparison bytecode. */
public class BytecodeArithmetic {
    // Not final, so that javac folds nothing.
    static int zero = 0, minusOne = -1, min = Integer.MIN_VALUE, max = Integer.MAX_VALUE;
    static long longMin = Long.MIN_VALUE, longMax = Long.MAX_VALUE;
    static float floatNaN = Float.NaN, floatZero = 0f;
    static double doubleNaN = Double.NaN, doubleZero = 0d;

    public static void main(String[] args) {
        integers();
        longs();
        floatingPoint();
        conversions();
        comparisons(floatNaN, doubleNaN);
        switches();
    }

    static void integers() {
        Check.equal(min, max + 1);
        Check.equal(min, -min);
        Check.equal(min, min / minusOne);
        Check.equal(0, min % minusOne);
        Check.equal(-3, (zero - 7) / 2);
        Check.equal(-1, (zero - 7) % 2);
        Check.equal(1, max * max);
        Check.equal(-2, minusOne << (zero + 33));
        Check.equal(-1, min >> minusOne);
        Check.equal(1, min >>> minusOne);
        Check.equal("/ by zero", Check.raises(ArithmeticException.class, () -> zero = 1 / zero).getMessage());
        Check.raises(ArithmeticException.class, () -> zero = 1 % zero);
        int counter = max;
        counter++;
        counter -= 32768;
        Check.equal(max - 32767, counter);
    }

    static void longs() {
        Check.equal(longMin, longMax + 1);
        Check.equal(longMin, longMin / minusOne);
        Check.equal(0, longMin % minusOne);
        Check.equal(0x7fffffffL, longMax / (1L << (zero + 32)));
        Check.equal(2, 1L << (zero + 65));
        Check.equal(-1, longMin >> minusOne);
        Check.equal(1, longMin >>> minusOne);
        Check.equal(-1, longMin | longMax);
        Check.raises(ArithmeticException.class, () -> longMax /= zero);
        Check.raises(ArithmeticException.class, () -> longMax %= zero);
    }

    static void floatingPoint() {
        Check.equal((Object) (-0f), (Object) (-floatZero));
        Check.equal((Object) (-0d), (Object) (-doubleZero));
        Check.equal((Object) 0f, (Object) (floatZero - floatZero));
        Check.equal((Object) Float.NEGATIVE_INFINITY, (Object) (1 / -floatZero));
        Check.equal((Object) (-1.5f), (Object) ((floatZero - 5.5f) % 2));
        Check.equal((Object) (-0d), (Object) ((doubleZero - 4) % 2));
        Check.equal((Object) 5d, (Object) ((doubleZero + 5) % Double.POSITIVE_INFINITY));
        Check.equal((Object) Double.NaN, (Object) (1 % doubleZero));
        Check.equal((Object) 1d, (Object) ((doubleZero + 0x1p1000) % 3));
        Check.equal((Object) Double.MIN_VALUE, (Object) ((doubleZero + Double.MIN_NORMAL) * 0x1p-52));
    }

    static void conversions() {
        Check.equal(0, (int) floatNaN);
        Check.equal(0, (long) floatNaN);
        Check.equal(0, (int) doubleNaN);
        Check.equal(0, (long) doubleNaN);
        for (int sign : new int[] {1, -1}) {
            Check.equal(sign > 0 ? max : min, (int) (sign * 1e20f));
            Check.equal(sign > 0 ? max : min, (int) (sign * 2147483648d));
            Check.equal(sign > 0 ? longMax : longMin, (long) (sign * 1e20f));
            Check.equal(sign > 0 ? longMax : longMin, (long) (sign * 0x1p63));
            Check.equal(sign, (int) (sign * 1.9));
        }
        Check.equal(-1, (byte) max);
        Check.equal(-1, (short) max);
        Check.equal(0xffff, (char) minusOne);
        Check.equal(-1, (int) longMax);
        Check.equal(-1L, (long) (int) longMax);
        Check.equal((Object) 0x1p63f, (Object) (float) longMax);
        Check.equal((Object) 0x1p31f, (Object) (float) max);
        Check.equal((Object) Float.POSITIVE_INFINITY, (Object) (float) (doubleZero + 1e40));
    }

    static void comparisons(float f, double d) {
        Check.that(!(f < 0) && !(f <= 0) && !(f > 0) && !(f >= 0) && !(f == f) && f != f, "float NaN is unordered");
        Check.that(!(d < 0) && !(d <= 0) && !(d > 0) && !(d >= 0) && !(d == d) && d != d, "double NaN is unordered");
        Check.that(floatZero == -floatZero && doubleZero >= -doubleZero, "the zeros are equal");
        Check.that(min < max && max > minusOne && longMin < longMax && longMax > minusOne, "comparisons are signed");
        Check.that((int) longMin == 0, "the upper half does not count");
    }

    static int dense(int key) {
        return switch (key) {
            case Integer.MAX_VALUE - 3 -> 1;
            case Integer.MAX_VALUE - 1 -> 2;
            case Integer.MAX_VALUE -> 3;
            default -> 0;
        };
    }

    static int sparse(int key) {
        return switch (key) {
            case Integer.MIN_VALUE -> 1;
            case -100 -> 2;
            case 0 -> 3;
            case 1000 -> 4;
            case Integer.MAX_VALUE -> 5;
            default -> 0;
        };
    }

    static void switches() {
        int[] keys = {min, min + 1, -101, -100, 0, 999, 1000, max - 4, max - 3, max - 2, max - 1, max};
        int[] denseResults = {0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2, 3};
        int[] sparseResults = {1, 0, 0, 2, 3, 0, 4, 0, 0, 0, 0, 5};
        for (int i = 0; i < keys.length; i++) {
            Check.equal(denseResults[i], dense(keys[i]));
            Check.equal(sparseResults[i], sparse(keys[i]));
            switch (keys[i]) {
                default:
            }
        }
    }
}
