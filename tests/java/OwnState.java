// modes: -Xmixed
// output: own
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** Prints, from hot code, what belongs to this run alone. */
public class OwnState {
    static final long SEED = ThreadLocalRandom.current().nextLong();
    static final String PROPERTY = System.getProperty("mark"), VARIABLE = System.getenv("MARK");
    static final Set<Object> SET = Set.of(IntStream.range(0, 200).boxed().toArray());

    static String describe() {
        int order = 0;
        for (Object element : SET) order = order * 31 + element.hashCode();
        return "own " + PROPERTY + " " + VARIABLE + " " + System.getProperty("user.dir") + " "
                + TimeZone.getDefault().getID() + "; seed " + SEED + "; order " + order + ";";
    }

    public static void main(String[] args) {
        String first = describe();
        for (int i = 0; i < 10_000; i++) {
            if (!describe().equals(first)) throw new AssertionError(first + " became " + describe());
        }
        System.out.println(first);
    }
}
