import java.util.Arrays;
import java.util.Random;

/** System.arraycopy against a plain loop, across the pieces in which long copies are made, and its refusals. */
public class ArrayCopy {
    static void refused(String message, Object from, int fromIndex, Object to, int toIndex, int length) {
        Throwable thrown = Check.raises(RuntimeException.class, () -> System.arraycopy(from, fromIndex, to, toIndex, length));
        Check.equal("arraycopy: " + message, thrown.getMessage());
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        int[] original = new int[200_000];
        Arrays.setAll(original, i -> i);
        for (int round = 0; round < 8; round++) {
            int[] numbers = original.clone();
            int from = random.nextInt(50_000), to = random.nextInt(50_000), length = 100_000 + random.nextInt(50_000);
            System.arraycopy(numbers, from, numbers, to, length);
            for (int i = 0; i < numbers.length; i++) Check.equal(i >= to && i < to + length ? i - to + from : i, numbers[i]);
        }

        String[] texts = new String[3];
        refused("element type mismatch: can not cast one of the elements of java.lang.Object[] to the type of the destination array, java.lang.String",
                new Object[] {"a", 1, "b"}, 0, texts, 0, 3);
        Check.equal(new String[] {"a", null, null}, texts);
        refused("type mismatch: can not copy int[] into object array[]", original, 0, texts, 0, 1);
        refused("source type java.lang.String is not an array", "a", 0, texts, 0, 1);
        refused("destination index -1 out of bounds for object array[3]", texts, 0, texts, -1, 1);
        refused("last source index 4 out of bounds for object array[3]", texts, 2, texts, 0, 2);
        refused("length -1 is negative", texts, 0, texts, 0, -1);
    }
}
