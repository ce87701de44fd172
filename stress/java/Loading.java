import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.IntUnaryOperator;

/** Threads race to load, initialise and run classes in loaders that keep being dropped. */
public final class Loading extends Torture {
    public static class Base implements IntUnaryOperator {
        static int initialisations;
        static final int[] TABLE = new int[64];

        static {
            initialisations++;
            Thread.yield();
            for (int i = 0; i < TABLE.length; i++) TABLE[i] = i * i;
        }

        int bonus() {
            return 0;
        }

        @Override
        public synchronized int applyAsInt(int index) {
            return TABLE[index] * initialisations + bonus();
        }
    }

    /** Loading it undoes the compiler's assumption that `bonus` has one implementation. */
    public static class Derived extends Base {
        @Override
        int bonus() {
            IntUnaryOperator lambda = value -> value + 1;
            return lambda.applyAsInt(0);
        }
    }

    private static final class Loader extends ClassLoader {
        private static final Map<String, byte[]> FILES = new ConcurrentHashMap<>();

        static {
            registerAsParallelCapable();
        }

        Loader() {
            super(null);
        }

        @Override
        protected Class<?> findClass(String name) {
            byte[] bytes = FILES.computeIfAbsent(name, Loader::read);
            return defineClass(name, bytes, 0, bytes.length);
        }

        private static byte[] read(String name) {
            try (InputStream file = getSystemResourceAsStream(name + ".class")) {
                return file.readAllBytes();
            } catch (IOException failure) {
                throw new AssertionError(failure);
            }
        }
    }

    private final AtomicReferenceArray<Loader> loaders = new AtomicReferenceArray<>(8);

    @Override
    void step(SplittableRandom random) throws Exception {
        int index = random.nextInt(loaders.length());
        if (loaders.get(index) == null || random.nextInt(100) == 0) loaders.set(index, new Loader());
        if (random.nextInt(3000) == 0) System.gc();
        use(loaders.get(index), random.nextInt(20) == 0 ? 1 : 0, random.nextInt(500));
    }

    private static void use(Loader loader, int bonus, int calls) throws Exception {
        String name = bonus == 0 ? "Loading$Base" : "Loading$Derived";
        Class<?> loaded = Class.forName(name, false, loader);
        check(loaded.getClassLoader() == loader && loaded == loader.loadClass(name), "a loader defines a name once");
        IntUnaryOperator operator = (IntUnaryOperator) loaded.getConstructor().newInstance();
        for (int i = 0; i <= calls; i++) {
            check(operator.applyAsInt(i & 63) == (i & 63) * (i & 63) + bonus, "the class was initialised once, before use");
        }
    }

    @Override
    void verify() throws Exception {
        System.gc();
        for (int i = 0; i < loaders.length(); i++) {
            if (loaders.get(i) != null) use(loaders.get(i), 1, 64);
        }
    }

    public static void main(String[] args) throws Exception {
        new Loading().run(args);
    }
}
