// modes: -Xmixed
// flags: -XX:MaxMetaspaceSize=24m -Xbootclasspath/a:. --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
import static jdk.internal.org.objectweb.asm.Opcodes.*;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.nio.file.Files;
import java.nio.file.Path;
import jdk.internal.org.objectweb.asm.ClassWriter;

/** A definition that is refused takes no metaspace, whatever the reason and however often it is tried. */
public class RefusedDefinitions extends ClassLoader {
    static final String OBJECT = "java/lang/Object";
    static final int PADDING = 60_000;

    public static class Token {}

    public static class Base {
        public void take(Token token) {}

        public final void fixed() {}
    }

    static byte[] classFile(String name, String parent, String method, String descriptor, String... interfaces) {
        var writer = new ClassWriter(0);
        writer.visit(V17, ACC_PUBLIC, name, null, parent, interfaces);
        writer.visitMethod(ACC_PUBLIC | ACC_NATIVE, method, descriptor, null, null);
        writer.newUTF8("x".repeat(PADDING));
        return writer.toByteArray();
    }

    static byte[] below(String parent, String... interfaces) {
        return classFile("Refused", parent, "own", "()V", interfaces);
    }

    Class<?> define(byte[] bytes) {
        return defineClass(null, bytes, 0, bytes.length);
    }

    static void repeat(String reason, Check.Action definition) {
        for (int total = 0; total < 30 << 20; total += PADDING) {
            String message = Check.raises(LinkageError.class, definition).getMessage();
            Check.that(message.contains(reason), message);
        }
    }

    void refuses(String reason, byte[] bytes) {
        repeat(reason, () -> define(bytes));
    }

    public static void main(String[] args) throws Exception {
        var loader = new RefusedDefinitions();
        byte[] belowFinal = below("java/lang/String");
        loader.refuses("cannot inherit from final class", belowFinal);
        loader.refuses("as super class", below("java/lang/Runnable"));
        loader.refuses("it is not an interface", below(OBJECT, "java/lang/Thread"));
        loader.refuses("sealed interface", below(OBJECT, "java/lang/constant/ConstantDesc"));
        loader.refuses("cannot access its abstract superclass", below("java/util/stream/AbstractPipeline"));
        loader.refuses("does not export", below("jdk/internal/misc/VM"));
        loader.refuses("overrides final method", classFile("Refused", "RefusedDefinitions$Base", "fixed", "()V"));
        repeat("final class", () -> MethodHandles.lookup().defineHiddenClass(belowFinal, false));
        repeat("final class", () -> MethodHandles.lookup().defineHiddenClass(belowFinal, false, ClassOption.STRONG));

        Files.write(Path.of("Refused.class"), belowFinal);
        repeat("final class", () -> Class.forName("Refused", false, null));

        // Linking the override binds the loader to its parent's Token.
        String token = Token.class.getName();
        loader.define(classFile("Bound", "RefusedDefinitions$Base", "take", "(L" + token + ";)V"));
        Class.forName("Bound", true, loader);
        loader.refuses("loader constraint violation", classFile(token, OBJECT, "own", "()V"));
        Check.equal(loader, loader.define(below(OBJECT)).getClassLoader());
    }
}
