// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.util.Arrays;
import java.util.Random;
import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Handle;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** A class that is malformed, unsafe or out of date gives the specified error, and an old one still runs. */
public class LinkageErrors {
    static class Loader extends ClassLoader {
        Class<?> define(String name, byte[] bytes) {
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    /** A class "Sample" whose initialiser has the given code. */
    static byte[] sample(int version, String parent, Consumer<MethodVisitor> code) {
        var writer = new ClassWriter(0);
        writer.visit(version, ACC_PUBLIC, "Sample", null, parent, null);
        var method = writer.visitMethod(ACC_STATIC, "<clinit>", "()V", null, null);
        code.accept(method);
        method.visitInsn(RETURN);
        method.visitMaxs(4, 4);
        return writer.toByteArray();
    }

    static byte[] sample(Consumer<MethodVisitor> code) {
        return sample(V17, "java/lang/Object", code);
    }

    static void initialize(byte[] bytes) throws Exception {
        Class.forName("Sample", true, new Loader().define("Sample", bytes).getClassLoader());
    }

    static void expect(Class<? extends Throwable> kind, String message, byte[] bytes) {
        Throwable error = Check.raises(kind, () -> initialize(bytes));
        Check.that(error.getClass() == kind && error.getMessage().contains(message), error.toString());
    }

    static byte[] calling(int opcode, String holder, String name) {
        return sample(code -> {
            code.visitLdcInsn("receiver");
            code.visitMethodInsn(opcode, holder, name, "()Z", false);
        });
    }

    /** Has a call site with more parameters than a MethodType can. */
    static byte[] oversizedSite() {
        var writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(V17, ACC_PUBLIC, "Sample", null, "java/lang/Object", null);
        var code = writer.visitMethod(ACC_STATIC, "<clinit>", "()V", null, null);
        for (int i = 0; i < 2000; i++) code.visitInsn(ICONST_0);
        var bootstrap = new Handle(H_INVOKESTATIC, "java/lang/System", "gc", "()V", false);
        code.visitInvokeDynamicInsn("site", "(" + "I".repeat(2000) + ")V", bootstrap);
        code.visitInsn(RETURN);
        code.visitMaxs(0, 0);
        return writer.toByteArray();
    }

    /** One subroutine is entered with a number in local 0, then with a reference, and collects each time. */
    static void subroutines(MethodVisitor code) {
        Label subroutine = new Label(), end = new Label();
        code.visitLdcInsn(0x7654321);
        code.visitVarInsn(ISTORE, 0);
        code.visitJumpInsn(JSR, subroutine);
        code.visitVarInsn(ILOAD, 0);
        code.visitMethodInsn(INVOKESTATIC, "java/lang/Integer", "toHexString", "(I)Ljava/lang/String;", false);
        code.visitVarInsn(ASTORE, 0);
        code.visitJumpInsn(JSR, subroutine);
        code.visitLdcInsn("subroutine.result");
        code.visitVarInsn(ALOAD, 0);
        code.visitMethodInsn(INVOKESTATIC, "java/lang/System", "setProperty",
                "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/String;", false);
        code.visitJumpInsn(GOTO, end);
        code.visitLabel(subroutine);
        code.visitVarInsn(ASTORE, 1);
        code.visitMethodInsn(INVOKESTATIC, "java/lang/System", "gc", "()V", false);
        code.visitVarInsn(RET, 1);
        code.visitLabel(end);
    }

    public static void main(String[] args) throws Exception {
        byte[] empty = sample(code -> {});
        expect(ClassFormatError.class, "Truncated class file", Arrays.copyOf(empty, 40));
        expect(UnsupportedClassVersionError.class, "more recent version", sample(99, "java/lang/Object", code -> {}));
        expect(ClassCircularityError.class, "Sample", sample(V17, "Sample", code -> {}));
        expect(IncompatibleClassChangeError.class, "final class", sample(V17, "java/lang/String", code -> {}));
        expect(IllegalAccessError.class, "superclass", sample(V17, "java/util/stream/AbstractPipeline", code -> {}));
        expect(VerifyError.class, "Operand stack underflow", sample(code -> code.visitInsn(POP)));
        expect(NoClassDefFoundError.class, "Missing", calling(INVOKESTATIC, "Missing", "isEmpty"));
        expect(NoSuchMethodError.class, "'boolean java.lang.String.isFull()'", calling(INVOKEVIRTUAL, "java/lang/String", "isFull"));
        expect(IllegalAccessError.class, "tried to access method", calling(INVOKEVIRTUAL, "java/lang/String", "isLatin1"));
        expect(IllegalAccessError.class, "does not export", calling(INVOKESTATIC, "jdk/internal/misc/VM", "isBooted"));
        expect(IncompatibleClassChangeError.class, "Expected static", calling(INVOKESTATIC, "java/lang/String", "isEmpty"));
        expect(BootstrapMethodError.class, "IllegalArgumentException: bad parameter count 2000", oversizedSite());
        var misnamed = Check.raises(NoClassDefFoundError.class, () -> new Loader().define("Other", empty));
        Check.that(misnamed.getMessage().contains("wrong name"), misnamed.getMessage());

        byte[] old = sample(V1_4, "java/lang/Object", LinkageErrors::subroutines);
        initialize(old);
        Check.equal("7654321", System.getProperty("subroutine.result"));

        byte[] original = calling(INVOKEVIRTUAL, "java/lang/String", "isEmpty");
        var random = new Random(5);
        int refused = 0;
        for (int round = 0; round < 2000; round++) {
            byte[] mutant = original.clone();
            mutant[random.nextInt(mutant.length)] ^= 1 << random.nextInt(8);
            try {
                initialize(mutant);
            } catch (LinkageError expected) {
                refused++;
            }
        }
        Check.that(refused > 1000 && refused < 2000, "refused " + refused);
    }
}
