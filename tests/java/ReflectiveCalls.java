import java.lang.ref.WeakReference;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.Map;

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

    interface Shape {
        static String of(String name, int[] sides, Shape like) { return name + sides.length + like; }
        private char mark() { return '\uffff'; }
        default void fail() { throw new ClassCastException("own"); }
    }

    static class Mixed implements Shape {
        static volatile double shared;
        static final Object CONSTANT = new Object();
        final int fixed = Integer.parseInt("1");
        private boolean z; byte b; char c; short s; volatile int i; long j; float f; double d; CharSequence text;

        private String all(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object any, Mixed other) {
            return "" + z + b + c + s + i + j + f + d + any + (other == this);
        }
    }

    record Point(int x) {}

    static class Broken {
        static int value = Integer.parseInt("");
    }

    static void calls() throws Exception {
        Mixed mixed = new Mixed();
        Method all = Arrays.stream(Mixed.class.getDeclaredMethods()).filter(it -> it.getName().equals("all")).findAny().get();
        Method of = Shape.class.getMethod("of", String.class, int[].class, Shape.class);
        Method mark = Shape.class.getDeclaredMethod("mark"), fail = Shape.class.getMethod("fail");
        Runnable hidden = () -> mixed.j++;
        Method run = hidden.getClass().getDeclaredMethod("run"), hash = Object.class.getMethod("hashCode");
        for (int round = 1; round <= 150; round++) {
            Check.equal("true-1x-2345.06.0nulltrue", all.invoke(mixed, true, (byte) -1, 'x', (short) -2, 3, 4L, 5f, 6d, null, mixed));
            Check.equal("null2null", of.invoke("ignored", null, new int[2], null));
            message(() -> of.invoke(null, "", new long[2], null));
            message(() -> of.invoke(null, "", new int[2], ""));
            message(() -> of.invoke(null, (Object[]) null));
            Check.equal((Object) '\uffff', mark.invoke(mixed, (Object[]) null));
            message(() -> mark.invoke(""));
            Check.equal("own", Check.raises(InvocationTargetException.class, () -> fail.invoke(mixed)).getCause().getMessage());
            Check.equal(null, run.invoke(hidden));
            Check.equal(round, mixed.j);
            Check.equal((Object) 97, hash.invoke("a"));
        }
    }

    static void nullsForPrimitives() throws Exception {
        for (Class<?> wrapper : new Class<?>[] {Boolean.class, Byte.class, Character.class, Short.class, Integer.class, Long.class, Float.class, Double.class}) {
            Class<?> primitive = (Class<?>) wrapper.getField("TYPE").get(null);
            Method method = wrapper.getMethod("hashCode", primitive);
            Constructor<?> constructor = wrapper.getConstructor(primitive);
            for (Check.Action call : new Check.Action[] {() -> method.invoke(null, (Object) null), () -> constructor.newInstance((Object) null)}) {
                String first = message(call);
                for (int round = 0; round < 40 && Runtime.version().feature() >= 21; round++) {
                    var error = Check.raises(IllegalArgumentException.class, call);
                    Check.that(error.getCause() instanceof NullPointerException, "the cause of " + error);
                    Check.equal(first, error.getMessage());
                }
            }
        }
    }

    static Field field(Class<?> holder, String name, boolean isAccessible) throws Exception {
        Field field = holder.getDeclaredField(name);
        field.setAccessible(isAccessible);
        return field;
    }

    static void fields() throws Exception {
        Mixed mixed = new Mixed();
        Map<String, Object> values = Map.of(
                "z", true, "b", (byte) -1, "c", '\uffff', "s", (short) -2, "i", -3, "j", -4L << 40, "f", 5f, "d", 6d, "text", "t", "shared", 7d);
        for (var entry : values.entrySet()) {
            Field field = field(Mixed.class, entry.getKey(), false);
            field.set(mixed, entry.getValue());
            message(() -> field.set(mixed, mixed));
            Check.equal(entry.getValue(), field.get(mixed));
            if (field.getType().isPrimitive()) message(() -> field.set(mixed, null));
            if (Modifier.isStatic(field.getModifiers())) continue;
            message(() -> field.get(""));
            message(() -> field.set("", entry.getValue()));
            Check.raises(NullPointerException.class, () -> field.get(null));
        }
        Check.equal("true -1 65535 -2 -3 -4 5.0 6.0 t 7.0", mixed.z + " " + mixed.b + " " + (int) mixed.c + " " + mixed.s + " "
                + mixed.i + " " + (mixed.j >> 40) + " " + mixed.f + " " + mixed.d + " " + mixed.text + " " + Mixed.shared);
        Field wide = field(Mixed.class, "j", false), text = field(Mixed.class, "text", false);
        wide.setLong(mixed, 8);
        Check.equal(8, wide.getLong(mixed));
        wide.setChar(mixed, 'a');
        Check.equal(97d, wide.getDouble(mixed));
        message(() -> wide.getInt(mixed));
        text.set(mixed, null);
        Check.equal(null, mixed.text);

        Check.raises(IllegalAccessException.class, () -> field(Mixed.class, "fixed", false).setInt(mixed, 2));
        field(Mixed.class, "fixed", true).setInt(mixed, 3);
        Check.equal(3, field(Mixed.class, "fixed", false).getInt(mixed));
        Check.raises(IllegalAccessException.class, () -> field(Mixed.class, "CONSTANT", true).set(null, ""));
        Check.raises(IllegalAccessException.class, () -> field(Point.class, "x", true).set(new Point(1), 2));
        Check.raises(ExceptionInInitializerError.class, () -> field(Broken.class, "value", false).get(null));
    }

    /** An accessor keeps its member's class for as long as it is in use, and no longer. */
    static void unloading() throws Exception {
        URL[] path = {Point.class.getProtectionDomain().getCodeSource().getLocation()};
        ClassLoader loader = new URLClassLoader(path, null);
        Constructor<?> constructor = loader.loadClass(Point.class.getName()).getDeclaredConstructor(int.class);
        constructor.setAccessible(true);
        WeakReference<ClassLoader> watch = new WeakReference<>(loader);
        loader = null;
        for (int round = 0; round < 150; round++) {
            if (round == 140) System.gc();
            Check.equal(round, field(constructor.getDeclaringClass(), "x", true).getInt(constructor.newInstance(round)));
        }
        constructor = null;
        System.gc();
        Check.equal(null, watch.get());
    }

    public static void main(String[] args) throws Exception {
        calls();
        nullsForPrimitives();
        fields();
        unloading();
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
