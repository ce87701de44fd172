// flags: -Dunused=1
// flags: -Djdk.internal.lambda.disableEagerInitialization=false

import java.util.*;

/** A record's own methods behave alike whether the VM links them or, in the second run, the JDK does. */
public class Records {
    record Empty() {}

    record All(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o, char[] chars) {}

    record Pair<T>(T first, T second) {}

    static All all(Random random) {
        float[] floats = {0f, -0f, Float.NaN};
        Object[] objects = {null, "text", new String("text"), new Empty()};
        // Few choices, so that equal records are common.
        int[] at = new int[9];
        at[random.nextInt(at.length)] = random.nextInt(12);
        return new All(at[0] > 5, (byte) -at[1], (char) ('a' + at[2]), (short) -at[3], at[4], (long) at[5] << 33,
            floats[at[6] % 3], floats[at[7] % 3], objects[at[8] % 4], null);
    }

    static List<Object> parts(All a) {
        return Arrays.asList(a.z, a.b, a.c, a.s, a.i, a.j, a.f, a.d, a.o, a.chars);
    }

    public static void main(String[] args) {
        Random random = new Random(3);
        for (int round = 0; round < 1000; round++) {
            All a = all(random), b = all(random);
            Check.equal(parts(a).equals(parts(b)), a.equals(b));
            Check.equal(parts(a).stream().mapToInt(Objects::hashCode).reduce(0, (x, y) -> x * 31 + y), a.hashCode());
            Check.that(a.equals(a) && !a.equals(null) && !a.equals(parts(a)), "only a record of its class is equal");
        }
        All plain = new All(true, (byte) -1, 'c', (short) -2, 3, 4, 0.5f, -0.0, null, new char[] {'x'});
        Check.equal("All[z=true, b=-1, c=c, s=-2, i=3, j=4, f=0.5, d=-0.0, o=null, chars=" + (Object) plain.chars + "]", plain.toString());
        Check.equal("Empty[] 0 true", new Empty() + " " + new Empty().hashCode() + " " + new Empty().equals(new Empty()));
        record Local(int \u20ac) {}
        Check.equal("Pair[first=Local[\u20ac=1], second=Empty[]]", new Pair<>(new Local(1), new Empty()).toString());
        Object failing = new Object() {
            @Override public int hashCode() { throw new IllegalStateException(); }
        };
        Check.raises(IllegalStateException.class, () -> new Pair<>(null, failing).hashCode());
    }
}
