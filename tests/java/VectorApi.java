// flags: --add-modules=jdk.incubator.vector

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import jdk.incubator.vector.*;

/** The Vector API agrees with scalar loops, in every shape. */
public class VectorApi {
    static final Random RANDOM = new Random(1);

    static void integers(VectorSpecies<Integer> species) {
        int[] a = RANDOM.ints(37).toArray(), b = RANDOM.ints(37).toArray(), result = new int[37];
        int sum = 0;
        for (int i = 0; i < a.length; i += species.length()) {
            VectorMask<Integer> inside = species.indexInRange(i, a.length);
            IntVector x = IntVector.fromArray(species, a, i, inside), y = IntVector.fromArray(species, b, i, inside);
            x.mul(y).blend(x.lanewise(VectorOperators.ASHR, 3), x.lt(y)).intoArray(result, i, inside);
            sum += x.reduceLanes(VectorOperators.ADD, inside);
        }
        Check.equal(IntStream.range(0, 37).map(i -> a[i] < b[i] ? a[i] >> 3 : a[i] * b[i]).toArray(), result);
        Check.equal(Arrays.stream(a).sum(), sum);

        int lanes = species.length();
        IntVector first = IntVector.fromArray(species, a, 0);
        int[] reversed = IntStream.range(0, lanes).map(i -> a[lanes - 1 - i]).toArray();
        Check.equal(reversed, first.rearrange(VectorShuffle.fromOp(species, i -> lanes - 1 - i)).toArray());
        Check.equal(Arrays.stream(a, 0, lanes).filter(value -> value < 0).count(), first.lt(0).trueCount());
        Check.equal((byte) (a[1] >> 8), first.reinterpretAsBytes().lane(5));
        Check.equal((float) a[1], ((FloatVector) first.convert(VectorOperators.I2F, 0)).lane(1));
        Check.raises(IndexOutOfBoundsException.class, () -> IntVector.fromArray(species, a, 36));
    }

    static void doubles(VectorSpecies<Double> species) {
        double[] a = RANDOM.doubles(species.length()).toArray();
        DoubleVector x = DoubleVector.fromArray(species, a, 0);
        Check.equal(Arrays.stream(a).map(value -> Math.sqrt(Math.fma(value, value, value))).toArray(), x.fma(x, x).sqrt().toArray());
        Check.equal(Arrays.stream(a).max().orElseThrow(), x.reduceLanes(VectorOperators.MAX));
        double[] sines = x.lanewise(VectorOperators.SIN).toArray(), powers = x.pow(x).toArray();
        for (int i = 0; i < a.length; i++) {
            Check.that(Math.abs(sines[i] - StrictMath.sin(a[i])) <= 2 * Math.ulp(sines[i]), "sin");
            Check.that(Math.abs(powers[i] - StrictMath.pow(a[i], a[i])) <= 2 * Math.ulp(powers[i]), "pow");
        }
    }

    public static void main(String[] args) {
        for (int round = 0; round < 40; round++) {
            for (VectorShape shape : List.of(VectorShape.values())) {
                integers(IntVector.SPECIES_PREFERRED.withShape(shape));
                doubles(DoubleVector.SPECIES_PREFERRED.withShape(shape));
            }
        }
    }
}
