// flags: --add-exports java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// modes: -Xmixed
// output: all verified
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Links the same class files in every run. An argument changes the classes that their validity depends on. */
public class CachedVerification extends ClassLoader {
    static String change;

    public static void main(String[] args) throws Exception {
        change = args.length > 0 ? args[0] : "none";
        ClassLoader loader = new CachedVerification();
        try {
            for (int i = 0; i < 20; i++) Class.forName("a.User" + i, true, loader);
            System.out.println("all verified");
        } catch (LinkageError e) {
            System.out.println(e);
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        if (name.equals("b.Base")) {
            writer.visit(V1_8, ACC_PUBLIC, "b/Base", null, "java/lang/Object", null);
            writer.visitField(change.equals("protected") ? ACC_PROTECTED : ACC_PUBLIC, "field", "I", null, null);
        } else if (name.equals("b.Derived")) {
            if (change.equals("missing")) throw new ClassNotFoundException(name);
            writer.visit(V1_8, ACC_PUBLIC, "b/Derived", null, change.equals("unrelated") ? "java/lang/Object" : "b/Base", null);
        } else {
            writer.visit(V1_8, ACC_PUBLIC, name.replace('.', '/'), null, "b/Base", null);
            MethodVisitor read = writer.visitMethod(ACC_STATIC, "read", "(Lb/Derived;)I", null, null);
            read.visitVarInsn(ALOAD, 0);
            read.visitFieldInsn(GETFIELD, "b/Base", "field", "I");
            read.visitInsn(IRETURN);
            read.visitMaxs(0, 0);
        }
        byte[] bytes = writer.toByteArray();
        return defineClass(name, bytes, 0, bytes.length);
    }
}
