package wide;

import static wide.Operations.times;

import harness.Kernel;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Reflection, proxies, method handles and class definition. */
public final class Reflective extends ClassLoader {
    public static final class Bean {
        public int count;

        public int add(int amount) {
            return count + amount;
        }
    }

    private static int call(MethodHandle handle) {
        try {
            return (int) handle.invokeExact(7) + (Integer) handle.invoke((Object) 1);
        } catch (Throwable unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void addTo(Map<String, Kernel> all) throws Exception {
        Bean bean = new Bean();
        Method add = Bean.class.getMethod("add", int.class);
        Field count = Bean.class.getField("count");
        Constructor<Bean> constructor = Bean.class.getConstructor();
        all.put("reflection", times(2000, rng -> {
            count.setInt(bean, rng.below(100));
            return (Integer) add.invoke(bean, 1) + count.getInt(constructor.newInstance());
        }));

        Class<?>[] types = {String.class, int[].class, Map.class, Bean.class, int.class};
        all.put("class-queries", times(2000, rng -> {
            Class<?> type = types[rng.below(types.length)];
            return type.getModifiers() + (type.isInterface() || type.isArray() || type.isPrimitive() ? 1 : 0)
                    + (type.isAssignableFrom(types[rng.below(types.length)]) ? 2 : 0) + (type.isInstance(bean) ? 4 : 0)
                    + (type.getSuperclass() == null ? 8 : 0) + Array.getLength(Array.newInstance(type, 3));
        }));
        all.put("for-name", times(200, rng -> Class.forName("java.util.HashMap").getMethod("size").getParameterCount()));

        IntUnaryOperator proxy = (IntUnaryOperator) Proxy.newProxyInstance(
                null, new Class<?>[] {IntUnaryOperator.class}, (self, method, arguments) -> (Integer) arguments[0] + 1);
        all.put("proxies", times(5000, rng -> proxy.applyAsInt(rng.below(1000))));

        MethodHandle direct = MethodHandles.lookup().findVirtual(Bean.class, "add", MethodType.methodType(int.class, int.class));
        MethodHandle[] handles = {direct.bindTo(new Bean()), MethodHandles.identity(int.class)};
        all.put("handles", times(3000, rng -> call(handles[rng.below(2)])));

        byte[] bytes = Reflective.class.getResourceAsStream("Data.class").readAllBytes();
        all.put("define", rng -> new Reflective().defineClass(null, bytes, 0, bytes.length).getDeclaredMethods().length);
    }
}
