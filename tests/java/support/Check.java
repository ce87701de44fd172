import java.util.Arrays;
import java.util.Objects;

/** Assertions for the tests. */
final class Check {
    interface Action {
        void run() throws Throwable;
    }

    private Check() {}

    static void that(boolean condition, String what) {
        if (!condition) throw new AssertionError(what);
    }

    static void equal(long expected, long actual) {
        if (expected != actual) equal((Object) expected, (Object) actual);
    }

    /** Arrays are compared by content. */
    static void equal(Object expected, Object actual) {
        if (!Objects.deepEquals(expected, actual)) {
            throw new AssertionError("expected and actual: " + Arrays.deepToString(new Object[] {expected, actual}));
        }
    }

    /** Returns what the action throws, which must be of the given class. */
    static <T extends Throwable> T raises(Class<T> kind, Action action) {
        try {
            action.run();
        } catch (Throwable thrown) {
            if (kind.isInstance(thrown)) return kind.cast(thrown);
            throw new AssertionError("expected " + kind.getName(), thrown);
        }
        throw new AssertionError("expected " + kind.getName() + ", but nothing was thrown");
    }
}
