// modes: -Xmixed
// output: result
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.LongSupplier;

/** Runs the same hot methods each time. The arguments change what their compiled code may have taken for granted. */
public class CachedCode extends ClassLoader {
    public static List<String> changes;
    static Instrumentation redefiner;

    /** As an agent it gives `HotCallee1` its second version, either as it is loaded or afterwards. */
    public static void premain(String when, Instrumentation instrumentation) {
        if (when.equals("redefine")) {
            redefiner = instrumentation;
            return;
        }
        byte[] second = bytes("HotCallee2", "HotCallee1");
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
                return "HotCallee1".equals(name) ? second : null;
            }
        });
    }

    static byte[] bytes(String source, String name) {
        try (InputStream file = getSystemResourceAsStream(source + ".class")) {
            String text = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
            return text.replace(source, name).getBytes(StandardCharsets.ISO_8859_1);
        } catch (java.io.IOException e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws Exception {
        changes = List.of(args);
        if (changes.contains("addresses")) new java.text.DecimalFormat().format(new java.util.TreeSet<>().size());
        long result = 0;
        for (int loaders = changes.contains("twice") ? 2 : 1; loaders > 0; loaders--) {
            ClassLoader loader = new CachedCode();
            if (redefiner != null) {
                byte[] second = bytes("HotCallee2", "HotCallee1");
                redefiner.redefineClasses(new ClassDefinition(loader.loadClass("HotCallee1"), second));
            }
            var constructor = loader.loadClass("HotWork").getDeclaredConstructor();
            constructor.setAccessible(true);
            result += ((LongSupplier) constructor.newInstance()).getAsLong();
            System.gc();
        }
        System.out.println("result " + result + ".");
        if (changes.contains("wait")) Thread.sleep(Long.MAX_VALUE);
    }

    /** A change that names one of the classes gives it the bytes of its second version. */
    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.startsWith("Hot")) return super.loadClass(name, resolve);
        byte[] bytes = bytes(changes.contains(name) ? name.replace('1', '2') : name, name);
        return defineClass(name, bytes, 0, bytes.length);
    }
}

class HotCallee1 {
    static int scale(int x) { return x * 3; }
}

class HotCallee2 {
    static int scale(int x) { return x * 5; }
}

class HotBase1 {
    int first = 1;
    int size() { return first; }
}

class HotBase2 {
    long before = -1;
    int first = 1;
    int other() { return -1; }
    int size() { return first; }
}

interface HotShape {
    int area(int x);
}

class HotSquare extends HotBase1 implements HotShape {
    int side = 7;
    public int area(int x) { return side * x + size(); }
}

class HotCircle extends HotSquare {
    public int area(int x) { return 3 * x; }
}

class HotLate {
    static { HotWork.bias += 1000; }
    static int get() { return 1; }
}

class HotWork implements LongSupplier {
    record Pair(Object left, Object right, int weight) {}

    static boolean has(String change) { return CachedCode.changes.contains(change); }

    static final int NUMBER = has("number") ? 12 : 11;
    static final String TEXT = has("text") ? "longer text" : "text";
    static final Object KIND = has("kind") ? (Object) 5L : (Object) 5;
    static final int[] TABLE = new int[has("length") ? 3 : 8];
    static final Object ONE = new Object(), OTHER = has("identity") ? ONE : new Object();
    static final Pair PAIR = new Pair(ONE, has("null") ? null : OTHER, has("field") ? 3 : 2);
    static final IntUnaryOperator LAMBDA = has("lambda") ? x -> x + 2 : x -> x + 1;
    static final MethodHandle HANDLE = find(has("handle") ? "negate" : "twice");
    static final MutableCallSite SITE = new MutableCallSite(find(has("target") ? "negate" : "twice"));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();
    static int bias;

    static MethodHandle find(String name) {
        try {
            return MethodHandles.lookup().findStatic(HotWork.class, name, MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int twice(int x) { return 2 * x; }

    static int negate(int x) { return -x; }

    static int step(HotSquare square, HotShape shape, int x, boolean late) throws Throwable {
        int sum = HotCallee1.scale(x) + square.area(x) + shape.area(x) + NUMBER + TEXT.length() + TABLE.length;
        sum += (KIND instanceof Integer ? 1 : 2) + (ONE == OTHER ? 4 : 8) + (PAIR.right == null ? 16 : PAIR.weight);
        sum += LAMBDA.applyAsInt(x) + (int) HANDLE.invokeExact(x) + (int) INVOKER.invokeExact(x) + bias;
        if (late) sum += HotLate.get();
        return x < 0 ? sum / 3 : sum;
    }

    static HotSquare circle() { return (HotSquare) (Object) new HotCircle(); }

    public long getAsLong() {
        HotSquare square = has("subclass") ? circle() : new HotSquare();
        boolean late = !has("initializer");
        int sign = has("behaviour") ? -1 : 1;
        // This loads the class, and does not initialise it.
        long result = HotLate.class.getName().length();
        try {
            for (int i = 1; i < 40_000; i++) {
                if (i == 30_000) {
                    late = true;
                    if (has("later subclass")) square = circle();
                    if (has("later target")) SITE.setTarget(find("negate"));
                }
                result = result * 31 + step(square, square, sign * i, late && i % 2 == 0);
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        return result;
    }
}
