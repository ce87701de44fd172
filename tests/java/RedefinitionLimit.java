// modes: -Xmixed
// flags: -XX:MaxMetaspaceSize=24m --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import jdk.internal.org.objectweb.asm.ClassWriter;

/** A refused redefinition takes no metaspace, and accepted ones stay within its limit. */
public class RedefinitionLimit {
    static final int PADDING = 60_000, ROUNDS = (30 << 20) / PADDING;
    static Instrumentation agent;

    public static void premain(String options, Instrumentation instrumentation) {
        agent = instrumentation;
    }

    static byte[] classFile(String method, int access, int opcode) {
        var writer = new ClassWriter(0);
        writer.visit(V17, ACC_PUBLIC, "Target", null, "java/lang/Object", null);
        var code = writer.visitMethod(access | ACC_STATIC, method, "()I", null, null);
        code.visitInsn(opcode);
        code.visitInsn(IRETURN);
        code.visitMaxs(1, 0);
        writer.newUTF8("x".repeat(PADDING));
        return writer.toByteArray();
    }

    static void refuses(Class<? extends Throwable> kind, ClassDefinition... changes) {
        for (int i = 0; i < ROUNDS; i++) Check.raises(kind, () -> agent.redefineClasses(changes));
    }

    /** Redefines a class until the metaspace runs out, which it need not if old versions are freed. */
    static void fill(byte[] bytes) throws Exception {
        var pool = ManagementFactory.getMemoryPoolMXBeans().stream().filter(it -> it.getName().equals("Metaspace")).findAny().get();
        var change = new ClassDefinition(Isolated.define(bytes), bytes);
        try {
            for (int i = 0; i < ROUNDS; i++) {
                Check.that(pool.getUsage().getUsed() < 25 << 20, "the limit holds");
                agent.redefineClasses(change);
            }
        } catch (OutOfMemoryError full) {
            // What the limit is for.
        }
    }

    public static void main(String[] args) throws Exception {
        if (agent == null) {
            Child.writeAgentJar(RedefinitionLimit.class);
            System.exit(new ProcessBuilder(Child.command("-javaagent:agent.jar", "RedefinitionLimit")).inheritIO().start().waitFor());
        }
        byte[] first = classFile("get", ACC_PUBLIC, ICONST_1), second = classFile("get", ACC_PUBLIC, ICONST_2);
        Class<?> target = Isolated.define(first), other = Isolated.define(first);
        var renamed = new ClassDefinition(other, classFile("renamed", ACC_PUBLIC, ICONST_2));
        refuses(UnsupportedOperationException.class, renamed);
        refuses(UnsupportedOperationException.class, new ClassDefinition(target, classFile("get", 0, ICONST_2)));
        refuses(VerifyError.class, new ClassDefinition(target, classFile("get", ACC_PUBLIC, ACONST_NULL)));
        refuses(UnsupportedOperationException.class, new ClassDefinition(target, second), renamed);
        Check.equal(1, (int) target.getMethod("get").invoke(null));

        // The class that fills the metaspace can be unloaded, which makes room again.
        fill(first);
        agent.redefineClasses(new ClassDefinition(target, second));
        Check.equal(2, (int) target.getMethod("get").invoke(null));
    }
}
