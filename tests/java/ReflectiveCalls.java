import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** A reflective call behaves the same before and after it is frequent enough for generated code to take over. */
public class ReflectiveCalls {
    enum Single { ONE }

    abstract static class Base {
        long widen(long value) {
            return value;
        }
    }

    static class Derived extends Base {
        Derived(boolean fails) {
            if (fails) throw new IllegalStateException();
        }

        @Override long widen(long value) {
            return -value;
        }
    }

    static String message(Check.Action action) {
        return Check.raises(IllegalArgumentException.class, action).getMessage();
    }

    public static void main(String[] args) throws Exception {
        Method kept = Base.class.getDeclaredMethod("widen", long.class);
        Constructor<Derived> constructor = Derived.class.getDeclaredConstructor(boolean.class);
        String firstMessages = null;
        for (int round = 0; round < 150; round++) {
            Derived target = constructor.newInstance(false);
            Method copy = Base.class.getDeclaredMethod("widen", long.class);
            Check.equal(-97L, (long) kept.invoke(target, 'a'));
            Check.equal(-1L, (long) copy.invoke(target, 1));
            Check.raises(NullPointerException.class, () -> kept.invoke(null, 1));
            Throwable cause = Check.raises(InvocationTargetException.class, () -> constructor.newInstance(true)).getCause();
            Check.equal(IllegalStateException.class, cause.getClass());
            Check.raises(InstantiationException.class, () -> Base.class.getDeclaredConstructor().newInstance());
            Constructor<?> ofEnum = Single.class.getDeclaredConstructors()[0];
            ofEnum.setAccessible(true);
            Check.equal("Cannot reflectively create enum objects", message(() -> ofEnum.newInstance("TWO", 1)));

            String messages = message(() -> kept.invoke(target)) + message(() -> kept.invoke("", 1)) + message(() -> kept.invoke(target, ""));
            if (round == 0) firstMessages = messages;
            // The classes that JDK 17 generates give no messages.
            if (Runtime.version().feature() >= 21) Check.equal(firstMessages, messages);
        }
    }
}
