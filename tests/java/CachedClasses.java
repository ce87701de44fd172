// flags: --add-exports java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// modes: -Xmixed
// output: classes say 780
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.io.File;
import java.io.FileOutputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Defines the same names in every run, as if from a jar, and then uses method handles. An argument changes the bytes.
 * A second one names a real jar, to write or to load. */
public class CachedClasses extends ClassLoader {
    static String change;
    static ClassLoader kept;

    public static void main(String[] args) throws Throwable {
        change = args.length > 0 ? args[0] : "none";
        if (args.length > 1) {
            useJar(new File(args[1]));
            return;
        }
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

    static void useJar(File jar) throws Exception {
        if (change.equals("load")) {
            kept = new URLClassLoader(new URL[] {jar.toURI().toURL()});
            System.out.println("classes say " + sum(kept) + ", signed " + (kept.loadClass("a.Part0").getSigners() != null));
            return;
        }
        try (JarOutputStream out = new JarOutputStream(new FileOutputStream(jar))) {
            for (int i = 0; i < 40; i++) {
                out.putNextEntry(new JarEntry("a/Part" + i + ".class"));
                out.write(classFile("a.Part" + i));
            }
        }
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

    static byte[] classFile(String name) {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(V1_8, ACC_PUBLIC, name.replace('.', '/'), null, "java/lang/Object", null);
        if (change.equals("malformed")) writer.visitField(ACC_PUBLIC | ACC_PRIVATE, "field", "I", null, null);
        MethodVisitor value = writer.visitMethod(ACC_PUBLIC | ACC_STATIC, "value", "(J)I", null, null);
        value.visitIntInsn(BIPUSH, Integer.parseInt(name.substring("a.Part".length())) + (change.equals("byte") ? 1 : 0));
        value.visitInsn(IRETURN);
        value.visitMaxs(0, 0);
        return writer.toByteArray();
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = classFile(name);
        try {
            CodeSource source = new CodeSource(new File("/parts.jar").toURI().toURL(), (CodeSigner[]) null);
            return defineClass(change.equals("misnamed") ? "a.Other" : name, bytes, 0, bytes.length, new ProtectionDomain(source, null));
        } catch (java.net.MalformedURLException e) {
            throw new ClassNotFoundException(name, e);
        }
    }
}
