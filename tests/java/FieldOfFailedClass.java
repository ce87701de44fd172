// since: 21

import java.lang.reflect.Field;

/** A {@code Field} that an initialiser has used gives no way round that class's initialisation. */
public class FieldOfFailedClass {
    static Field escaped;

    static class Failing {
        static int value = 1;

        static {
            try {
                escaped = Failing.class.getDeclaredField("value");
                Check.equal(1, escaped.getInt(null));
            } catch (ReflectiveOperationException unexpected) {
                throw new AssertionError(unexpected);
            }
            if (value == 1) throw new IllegalStateException();
        }
    }

    public static void main(String[] args) {
        Check.raises(ExceptionInInitializerError.class, () -> Failing.value++);
        Error error = Check.raises(Error.class, () -> escaped.getInt(null));
        // The JDK's own accessor wraps it.
        Check.that(error instanceof NoClassDefFoundError || error.getCause() instanceof NoClassDefFoundError, error.toString());
    }
}
