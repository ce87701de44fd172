// modes: -Xmixed
// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED -XX:MaxMetaspaceSize=24m
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Opcodes;

/** Two threads define the two halves of a circular hierarchy, and both are refused. A refusal costs no metaspace. */
public class ParallelLoading {
    static byte[] subclass(String name, String parent, int padding) {
        var writer = new ClassWriter(0);
        writer.visit(Opcodes.V17, Opcodes.ACC_PUBLIC, name, null, parent, null);
        writer.newUTF8("x".repeat(padding));
        return writer.toByteArray();
    }

    static class Parallel extends ClassLoader {
        static {
            registerAsParallelCapable();
        }

        final CountDownLatch firstIsInside = new CountDownLatch(1), secondIsInside = new CountDownLatch(1);

        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }

        @Override
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            try {
                // The first thread stops while it holds A's lock and needs B.
                if (name.equals("B") && firstIsInside.getCount() > 0) {
                    firstIsInside.countDown();
                    if (isRegisteredAsParallelCapable()) secondIsInside.await();
                    else wait();
                }
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
            return super.loadClass(name);
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (name.equals("Missing")) throw new ClassNotFoundException(name);
            if (name.equals("B")) secondIsInside.countDown();
            return define(subclass(name, name.equals("A") ? "B" : "A", 0));
        }
    }

    /** The capability is not inherited. */
    static class Serial extends Parallel {}

    public static void main(String[] args) throws Exception {
        for (Parallel loader : new Parallel[] {new Parallel(), new Serial()}) {
            var first = new FutureTask<>(() -> Check.raises(ClassCircularityError.class, () -> Class.forName("A", false, loader)));
            new Thread(first).start();
            loader.firstIsInside.await();
            Check.raises(ClassCircularityError.class, () -> Class.forName("B", false, loader));
            first.get();

            byte[] orphan = subclass("Orphan", "Missing", 60_000);
            for (int attempt = 0; attempt < 500; attempt++) Check.raises(NoClassDefFoundError.class, () -> loader.define(orphan));
        }
    }
}
