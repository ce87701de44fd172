// since: 21
// flags: -Dunused=1
// flags: -Djdk.internal.lambda.disableEagerInitialization=false

import java.util.List;

/** Switches on types behave alike whether the VM links them or, in the second run, the JDK does. */
public class PatternSwitches {
    sealed interface Shape {}

    private record Dot() implements Shape {}

    record Box(int side, Shape inside) implements Shape {}

    enum Corner implements Shape { LEFT, RIGHT }

    static String kind(Object value) {
        return switch (value) {
            case null -> "null";
            case Box(int side, Dot dot) when side > 1 -> "a dot in a wide box";
            case Box(int side, Box inner) -> "nested";
            case Box box -> "box";
            case int[] ints -> "ints";
            case CharSequence text when text.isEmpty() -> "empty";
            case Comparable<?> comparable -> "comparable";
            default -> "other";
        };
    }

    static int word(String text) {
        return switch (text) {
            case "one" -> 1;
            case String longer when longer.length() > 3 -> longer.length();
            case String other -> 0;
        };
    }

    static int corners(Shape shape) {
        return switch (shape) {
            case Corner.LEFT -> -1;
            case Corner.RIGHT -> 1;
            case Dot dot -> 0;
            case Box box -> 4;
        };
    }

    public static void main(String[] args) {
        for (int round = 0; round < 300; round++) {
            Check.equal("null", kind(null));
            Check.equal("a dot in a wide box", kind(new Box(2, new Dot())));
            Check.equal("box", kind(new Box(1, new Dot())));
            Check.equal("nested", kind(new Box(1, new Box(1, null))));
            Check.equal("ints", kind(new int[0]));
            Check.equal("empty comparable other", kind("") + " " + kind("x") + " " + kind(new Dot()));
            Check.equal(List.of(1, 5, 0), List.of(word(new String("one")), word("three"), word("two")));
            Check.raises(NullPointerException.class, () -> word(null));
            Check.equal(List.of(1, 0, 4), List.of(corners(Corner.RIGHT), corners(new Dot()), corners(new Box(0, null))));
        }
    }
}
