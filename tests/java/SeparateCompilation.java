// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED -Xverify:none
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Access and overriding among classes that javac would not compile together. They do not depend on verification. */
public class SeparateCompilation extends ClassLoader {
    static final String OBJECT = "java/lang/Object", NAME = "()Ljava/lang/String;";

    public static sealed class Sealed {}

    static final class Permitted extends Sealed {}

    Class<?> define(int access, String name, String parent, Consumer<ClassWriter> members) {
        var writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(V17, access, name, null, parent, null);
        if ((access & ACC_INTERFACE) == 0) {
            method(writer, ACC_PUBLIC, "<init>", "()V", code -> {
                code.visitVarInsn(ALOAD, 0);
                code.visitMethodInsn(INVOKESPECIAL, parent, "<init>", "()V", false);
            });
        }
        members.accept(writer);
        byte[] bytes = writer.toByteArray();
        return defineClass(null, bytes, 0, bytes.length);
    }

    static void method(ClassWriter writer, int access, String name, String descriptor, Consumer<MethodVisitor> body) {
        var code = writer.visitMethod(access, name, descriptor, null, null);
        body.accept(code);
        code.visitInsn(descriptor.endsWith("V") ? RETURN : ARETURN);
        code.visitMaxs(0, 0);
    }

    /** A class whose method "name" returns the class's name, and whose static "call" calls that method. */
    Class<?> named(String name, String parent, int access) {
        return define(ACC_PUBLIC, name, parent, writer -> {
            method(writer, access, "name", NAME, code -> code.visitLdcInsn(name));
            method(writer, ACC_PUBLIC | ACC_STATIC, "call", "(Ljava/lang/Object;)Ljava/lang/String;", code -> {
                code.visitVarInsn(ALOAD, 0);
                code.visitTypeInsn(CHECKCAST, name);
                code.visitMethodInsn(INVOKEVIRTUAL, name, "name", NAME, false);
            });
        });
    }

    static Object call(Class<?> through, Class<?> receiver) throws Exception {
        return through.getMethod("call", Object.class).invoke(null, receiver.getConstructor().newInstance());
    }

    /** Another package overrides the public method, but not the package-private one in between. */
    void narrowedMethod() throws Exception {
        Class<?> top = named("p/Top", OBJECT, ACC_PUBLIC), middle = named("p/Middle", "p/Top", 0);
        Class<?> far = named("q/Far", "p/Middle", ACC_PUBLIC);
        Check.equal("p/Middle", call(top, middle));
        Check.equal("q/Far", call(top, far));
        Check.equal("p/Middle", call(middle, far));
        Method narrowed = middle.getDeclaredMethod("name");
        narrowed.setAccessible(true);
        Check.equal("p/Middle", narrowed.invoke(far.getConstructor().newInstance()));
        Class<?> near = named("p/Near", "q/Far", 0);
        Check.equal("p/Near", call(top, near));
        Check.equal("p/Near", call(middle, near));
    }

    /** An interface is no subclass of Object, so Object's protected methods are closed to it. */
    void protectedFromInterface() throws Exception {
        Class<?> copier = define(ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT, "Copier", OBJECT, writer -> {
            method(writer, ACC_PUBLIC | ACC_STATIC, "copy", "(LCopier;)Ljava/lang/Object;", code -> {
                code.visitVarInsn(ALOAD, 0);
                code.visitMethodInsn(INVOKEVIRTUAL, OBJECT, "clone", "()Ljava/lang/Object;", false);
            });
            method(writer, ACC_PUBLIC | ACC_STATIC, "copyArray", "([I)Ljava/lang/Object;", code -> {
                code.visitVarInsn(ALOAD, 0);
                code.visitMethodInsn(INVOKEVIRTUAL, "[I", "clone", "()Ljava/lang/Object;", false);
            });
        });
        Object any = java.lang.reflect.Proxy.newProxyInstance(this, new Class<?>[] {copier}, (a, b, c) -> null);
        var thrown = Check.raises(InvocationTargetException.class, () -> copier.getMethod("copy", copier).invoke(null, any));
        Check.equal(IllegalAccessError.class, thrown.getCause().getClass());
        Check.equal(new int[] {7}, copier.getMethod("copyArray", int[].class).invoke(null, new int[] {7}));
    }

    void forbiddenParents() {
        define(0, "p/Secret", OBJECT, writer -> {});
        Check.raises(IllegalAccessError.class, () -> define(ACC_PUBLIC, "q/Heir", "p/Secret", writer -> {}));
        String sealed = Sealed.class.getName();
        var error = Check.raises(LinkageError.class, () -> define(ACC_PUBLIC, "Other", sealed, writer -> {}));
        Check.equal(IncompatibleClassChangeError.class, error.getClass());
    }

    public static void main(String[] args) throws Exception {
        new SeparateCompilation().narrowedMethod();
        new SeparateCompilation().protectedFromInterface();
        new SeparateCompilation().forbiddenParents();
    }
}
