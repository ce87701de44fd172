import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Classes describe themselves, and their members can be used through those descriptions. */
public class CoreReflection {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Mark {
        String value() default "plain";
        long weight() default 1;
    }

    sealed interface Shape permits Circle {}

    record Circle(@Mark(weight = 1L << 40) double radius, List<String> tags) implements Shape {}

    private static double scale(long count, @Mark("factor") double factor) throws ArithmeticException {
        if (count < 0) throw new ArithmeticException("negative");
        return count * factor;
    }

    public static void main(String[] args) throws Exception {
        declarations();
        invocation();
        arrays();
        Check.equal(int[][].class, Class.forName("[[I"));
        Check.raises(ClassNotFoundException.class, () -> Class.forName("java/lang/String"));
        var doubler = (IntUnaryOperator) Proxy.newProxyInstance(CoreReflection.class.getClassLoader(),
                new Class<?>[] {IntUnaryOperator.class}, (proxy, method, arguments) -> 2 * (int) arguments[0]);
        Check.equal(42, doubler.applyAsInt(21));
    }

    static void declarations() {
        class Local {}
        Check.equal("declarations", Local.class.getEnclosingMethod().getName());
        Check.equal(null, Local.class.getDeclaringClass());
        Check.equal(CoreReflection.class, Circle.class.getDeclaringClass());
        Check.equal(CoreReflection.class, Local.class.getNestHost());
        Check.equal(new Class<?>[] {Circle.class}, Shape.class.getPermittedSubclasses());
        Check.equal("static final", Modifier.toString(Circle.class.getModifiers()));
        Check.equal("public abstract final", Modifier.toString(int[].class.getModifiers()));
        var components = Circle.class.getRecordComponents();
        Check.equal(1L << 40, components[0].getAnnotation(Mark.class).weight());
        Check.equal("plain", components[0].getAnnotation(Mark.class).value());
        Check.equal("java.util.List<java.lang.String>", components[1].getGenericType().getTypeName());
    }

    static void invocation() throws Exception {
        Method invokeExact = MethodHandle.class.getMethod("invokeExact", Object[].class);
        var refusal = Check.raises(InvocationTargetException.class,
                () -> invokeExact.invoke(MethodHandles.zero(int.class), (Object) null));
        Check.equal(UnsupportedOperationException.class, refusal.getCause().getClass());

        Method scale = CoreReflection.class.getDeclaredMethod("scale", long.class, double.class);
        Check.equal("count", scale.getParameters()[0].getName());
        Check.equal("factor", scale.getParameters()[1].getAnnotation(Mark.class).value());
        // After some calls the JDK replaces the VM's invocation by a generated class.
        for (int round = 0; round < 20; round++) {
            Check.equal(97.0 * round, scale.invoke(null, 'a', round));
            Check.raises(IllegalArgumentException.class, () -> scale.invoke(null, 1.5, 1.5));
            Check.raises(IllegalArgumentException.class, () -> scale.invoke(null, 1));
            var wrapper = Check.raises(InvocationTargetException.class, () -> scale.invoke(null, -1, 1));
            Check.equal("negative", wrapper.getCause().getMessage());
            Check.equal(new Circle(round, null), Circle.class.getDeclaredConstructors()[0].newInstance(round, null));
        }
    }

    static void arrays() {
        var grid = (long[][]) Array.newInstance(long.class, 2, 3);
        Array.setChar(grid[1], 2, 'a');
        Check.equal(97f, (Object) Array.getFloat(grid[1], 2));
        Check.raises(IllegalArgumentException.class, () -> Array.getInt(grid[1], 2));
        Check.raises(IllegalArgumentException.class, () -> Array.set(grid, 0, "row"));
        Check.raises(ArrayIndexOutOfBoundsException.class, () -> Array.get(grid, -1));
        Check.raises(NegativeArraySizeException.class, () -> Array.newInstance(int.class, 0, -1));
        Check.raises(IllegalArgumentException.class, () -> Array.newInstance(int[].class, new int[255]));
    }
}
