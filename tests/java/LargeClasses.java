// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// modes: -Xmixed
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.lang.invoke.ConstantCallSite;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.BiConsumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Handle;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Classes at the limits of the format load, verify, link and run. Arguments choose among them. */
public class LargeClasses extends ClassLoader {
    public static ConstantCallSite constant(MethodHandles.Lookup lookup, String name, MethodType type, int value) {
        return new ConstantCallSite(MethodHandles.constant(int.class, value));
    }

    Class<?> define(ClassWriter writer) {
        byte[] bytes = writer.toByteArray();
        return defineClass(null, bytes, 0, bytes.length);
    }

    /** Runs a method that adds up what `term` pushes for each number below `count`, which must be that number. */
    void sum(String name, int version, int count, BiConsumer<ClassWriter, Integer> declare,
            BiConsumer<MethodVisitor, Integer> term) throws Exception {
        var writer = new ClassWriter(0);
        writer.visit(version, ACC_PUBLIC, name, null, "java/lang/Object", null);
        var code = writer.visitMethod(ACC_PUBLIC | ACC_STATIC, "sum", "()I", null, null);
        code.visitInsn(ICONST_0);
        for (int i = 0; i < count; i++) {
            declare.accept(writer, i);
            term.accept(code, i);
            code.visitInsn(IADD);
        }
        code.visitMethodInsn(INVOKESTATIC, "java/lang/System", "gc", "()V", false);
        code.visitInsn(IRETURN);
        code.visitMaxs(2, version == V17 ? 65535 : 1);
        Check.equal(count * (count - 1) / 2, (int) define(writer).getMethod("sum").invoke(null));
    }

    void fields() throws Exception {
        sum("Fields", V17, 16_000, (writer, i) -> writer.visitField(ACC_STATIC, "f" + i, "I", null, i),
                (code, i) -> code.visitFieldInsn(GETSTATIC, "Fields", "f" + i, "I"));
    }

    void methods() throws Exception {
        sum("Methods", V17, 16_000, (writer, i) -> {
            var code = writer.visitMethod(ACC_STATIC, "m" + i, "()I", null, null);
            code.visitIntInsn(SIPUSH, i);
            code.visitInsn(IRETURN);
            code.visitMaxs(1, 0);
        }, (code, i) -> code.visitMethodInsn(INVOKESTATIC, "Methods", "m" + i, "()I", false));
    }

    void callSites() throws Exception {
        String descriptor = MethodType.methodType(ConstantCallSite.class, MethodHandles.Lookup.class, String.class,
                MethodType.class, int.class).toMethodDescriptorString();
        var bootstrap = new Handle(H_INVOKESTATIC, "LargeClasses", "constant", descriptor, false);
        sum("CallSites", V17, 10_000, (writer, i) -> {}, (code, i) -> code.visitInvokeDynamicInsn("c", "()I", bootstrap, i));
    }

    void handlers() throws Exception {
        sum("Handlers", V1_5, 6_000, (writer, i) -> {}, (code, i) -> {
            Label start = new Label(), handler = new Label(), end = new Label();
            code.visitTryCatchBlock(start, handler, handler, null);
            code.visitLabel(start);
            code.visitIntInsn(SIPUSH, i);
            code.visitJumpInsn(GOTO, end);
            code.visitLabel(handler);
            code.visitInsn(ATHROW);
            code.visitLabel(end);
        });
    }

    void hierarchy() throws Exception {
        Class<?> root = null, leaf = Object.class;
        for (int depth = 0; depth < 3000; depth++) {
            var writer = new ClassWriter(0);
            writer.visit(V17, ACC_PUBLIC | ACC_ABSTRACT, "Level" + depth, null, leaf.getName().replace('.', '/'), null);
            writer.visitMethod(ACC_PUBLIC | ACC_ABSTRACT, "level", "()I", null, null);
            leaf = Class.forName(define(writer).getName(), true, this);
            root = root == null ? leaf : root;
        }
        Check.that(root.isAssignableFrom(leaf) && !leaf.isAssignableFrom(root), "the leaf is below the root");
    }

    /** Each interface extends the one before, and overrides its default method. */
    void interfaces() throws Exception {
        String[] parent = {"java/util/function/IntSupplier"};
        for (int depth = 0; depth < 2000; depth++) {
            var writer = new ClassWriter(0);
            writer.visit(V17, ACC_PUBLIC | ACC_ABSTRACT | ACC_INTERFACE, "Face" + depth, null, "java/lang/Object", parent);
            var code = writer.visitMethod(ACC_PUBLIC, "getAsInt", "()I", null, null);
            code.visitIntInsn(SIPUSH, depth);
            code.visitInsn(IRETURN);
            code.visitMaxs(1, 1);
            parent[0] = Class.forName(define(writer).getName(), true, this).getName();
        }
        var writer = new ClassWriter(0);
        writer.visit(V17, ACC_PUBLIC, "Leaf", null, "java/lang/Object", parent);
        var code = writer.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
        code.visitVarInsn(ALOAD, 0);
        code.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        code.visitInsn(RETURN);
        code.visitMaxs(1, 1);
        Check.equal(1999, ((java.util.function.IntSupplier) define(writer).getConstructor().newInstance()).getAsInt());
    }

    public static void main(String[] args) throws Exception {
        for (String part : args.length > 0 ? args : new String[] {"fields", "methods", "callSites", "handlers", "hierarchy", "interfaces"}) {
            LargeClasses.class.getDeclaredMethod(part).invoke(new LargeClasses());
        }
    }
}
