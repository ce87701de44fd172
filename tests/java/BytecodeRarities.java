// flags: --add-exports java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.lang.reflect.InvocationTargetException;
import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;

/** Bytecode that javac never emits. */
public class BytecodeRarities {
    static final Object LOCK = new Object();

    public static void main(String[] args) throws Throwable {
        shuffles();
        narrowing();
        subroutines();
        wideForms();
        unstructuredLocking();
    }

    /** Runs `static R run(Object)` of a new class, which also has a static boolean `flag`. */
    static Object run(String result, Consumer<MethodVisitor> body) throws Throwable {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(V1_5, ACC_PUBLIC, "Rare", null, "java/lang/Object", null);
        writer.visitField(ACC_STATIC, "flag", "Z", null, null);
        MethodVisitor method = writer.visitMethod(ACC_PUBLIC | ACC_STATIC, "run", "(Ljava/lang/Object;)" + result, null, null);
        body.accept(method);
        method.visitMaxs(0, 0);
        try {
            return Isolated.define(writer.toByteArray()).getMethod("run", Object.class).invoke(null, LOCK);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    static void emit(MethodVisitor m, int... opcodes) {
        for (int opcode : opcodes) m.visitInsn(opcode);
    }

    static void shuffles() throws Throwable {
        int[][] cases = {
            {SWAP, 4, 1243}, {DUP_X1, 5, 12434}, {DUP_X2, 5, 14234}, {DUP2, 6, 123434},
            {DUP2_X1, 6, 134234}, {DUP2_X2, 6, 341234}, {POP2, 2, 12}, {NOP, 4, 1234},
        };
        for (int[] shuffle : cases) {
            Check.equal((Object) shuffle[2], run("I", m -> {
                emit(m, ICONST_1, ICONST_2, ICONST_3, ICONST_4, shuffle[0]);
                // Reads the stack as a decimal number.
                for (int slot = 1, weight = 10; slot < shuffle[1]; slot++, weight *= 10) {
                    emit(m, SWAP);
                    m.visitLdcInsn(weight);
                    emit(m, IMUL, IADD);
                }
                emit(m, IRETURN);
            }));
        }
    }

    static void narrowing() throws Throwable {
        Consumer<MethodVisitor> tooWide = m -> {
            m.visitLdcInsn(0x1fffe);
            emit(m, IRETURN);
        };
        Check.equal(false, run("Z", tooWide));
        Check.equal((Object) (byte) -2, run("B", tooWide));
        Check.equal((Object) (short) -2, run("S", tooWide));
        Check.equal((Object) (char) 0xfffe, run("C", tooWide));
        Check.equal((Object) 1, run("I", m -> {
            emit(m, ICONST_3);
            m.visitFieldInsn(PUTSTATIC, "Rare", "flag", "Z");
            m.visitFieldInsn(GETSTATIC, "Rare", "flag", "Z");
            emit(m, IRETURN);
        }));
        for (int type : new int[] {T_BOOLEAN, T_BYTE}) {
            Check.equal((Object) (type == T_BYTE ? 3 : 1), run("I", m -> {
                emit(m, ICONST_1);
                m.visitIntInsn(NEWARRAY, type);
                emit(m, DUP, ICONST_0, ICONST_3, BASTORE, ICONST_0, BALOAD, IRETURN);
            }));
        }
    }

    /** Local 1 holds a reference in one call of the subroutine and a number in the other. */
    static void subroutines() throws Throwable {
        Check.equal((Object) 12345, run("I", m -> {
            Label subroutine = new Label();
            m.visitTypeInsn(NEW, "java/lang/Object");
            emit(m, DUP);
            m.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
            m.visitVarInsn(ASTORE, 1);
            m.visitJumpInsn(JSR, subroutine);
            m.visitVarInsn(ALOAD, 1);
            m.visitMethodInsn(INVOKEVIRTUAL, "java/lang/Object", "toString", "()Ljava/lang/String;", false);
            emit(m, POP);
            m.visitLdcInsn(12345);
            m.visitVarInsn(ISTORE, 1);
            m.visitJumpInsn(JSR, subroutine);
            m.visitVarInsn(ILOAD, 1);
            emit(m, IRETURN);
            m.visitLabel(subroutine);
            m.visitVarInsn(ASTORE, 300);
            m.visitMethodInsn(INVOKESTATIC, "java/lang/System", "gc", "()V", false);
            m.visitVarInsn(RET, 300);
        }));
    }

    /** A huge frame, and a loop that is closed by a switch and by a conditional branch over 32 KB. */
    static void wideForms() throws Throwable {
        Check.equal((Object) 3000L, run("J", m -> {
            Label top = new Label(), next = new Label();
            emit(m, ICONST_0);
            m.visitVarInsn(ISTORE, 20_000);
            m.visitLabel(top);
            m.visitIincInsn(20_000, 1000);
            m.visitVarInsn(ILOAD, 20_000);
            m.visitLookupSwitchInsn(next, new int[] {1000}, new Label[] {top});
            m.visitLabel(next);
            for (int i = 0; i < 33_000; i++) emit(m, NOP);
            m.visitVarInsn(ILOAD, 20_000);
            m.visitIntInsn(SIPUSH, 3000);
            m.visitJumpInsn(IF_ICMPLT, top);
            m.visitVarInsn(ILOAD, 20_000);
            emit(m, I2L);
            m.visitVarInsn(LSTORE, 256);
            m.visitVarInsn(LLOAD, 256);
            emit(m, LRETURN);
        }));
    }

    static void unstructuredLocking() throws Throwable {
        for (int opcode : new int[] {MONITORENTER, MONITOREXIT}) {
            Check.raises(IllegalMonitorStateException.class, () -> run("V", m -> {
                m.visitVarInsn(ALOAD, 0);
                emit(m, opcode, RETURN);
            }));
            Check.that(!Thread.holdsLock(LOCK), "a frame's locks end with it");
        }
        Check.equal(false, run("Z", m -> {
            m.visitVarInsn(ALOAD, 0);
            m.visitLdcInsn("second");
            emit(m, DUP2, SWAP, MONITORENTER, MONITORENTER, SWAP, MONITOREXIT, DUP, MONITOREXIT);
            m.visitMethodInsn(INVOKESTATIC, "java/lang/Thread", "holdsLock", "(Ljava/lang/Object;)Z", false);
            emit(m, IRETURN);
        }));
    }
}
