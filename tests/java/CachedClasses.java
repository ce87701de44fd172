// flags: --add-exports java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// modes: -Xmixed
// output: classes say 780
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.io.File;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Defines the same names in every run, as if from a jar, and then uses method handles. An argument changes the bytes. */
public class CachedClasses extends ClassLoader {
    static String change;
    static ClassLoader kept;

    public static void main(String[] args) throws Throwable {
        change = args.length > 0 ? args[0] : "none";
        try {
            int sum = sum(new CachedClasses());
            // The first loader's classes go before the cache is written.
            System.gc();
            if (!change.equals("unloaded") && sum != sum(kept = new CachedClasses())) throw new AssertionError();
            System.out.println("classes say " + sum);
        } catch (LinkageError e) {
            System.out.println(e);
        }
        HandleChains.main(new String[] {"1", "10"});
        if (change.equals("wait")) System.in.read();
    }

    static int sum(ClassLoader loader) throws ReflectiveOperationException {
        int sum = 0;
        for (int i = 0; i < 40; i++) {
            Class<?> part = Class.forName("a.Part" + i, true, loader);
            if (part.getClassLoader() != loader) throw new AssertionError();
            sum += (int) part.getMethod("value", long.class).invoke(null, 0L);
        }
        return sum;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(V1_8, ACC_PUBLIC, name.replace('.', '/'), null, "java/lang/Object", null);
        if (change.equals("malformed")) writer.visitField(ACC_PUBLIC | ACC_PRIVATE, "field", "I", null, null);
        MethodVisitor value = writer.visitMethod(ACC_PUBLIC | ACC_STATIC, "value", "(J)I", null, null);
        value.visitIntInsn(BIPUSH, Integer.parseInt(name.substring("a.Part".length())) + (change.equals("byte") ? 1 : 0));
        value.visitInsn(IRETURN);
        value.visitMaxs(0, 0);
        byte[] bytes = writer.toByteArray();
        try {
            CodeSource source = new CodeSource(new File("/parts.jar").toURI().toURL(), (CodeSigner[]) null);
            return defineClass(change.equals("misnamed") ? "a.Other" : name, bytes, 0, bytes.length, new ProtectionDomain(source, null));
        } catch (java.net.MalformedURLException e) {
            throw new ClassNotFoundException(name, e);
        }
    }
}
