// modes: -Xmixed
// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC

import com.sun.tools.attach.VirtualMachine;
import java.lang.instrument.*;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.*;
import java.util.function.Supplier;

/** An agent changes classes as they load and while they run, from the command line and by attaching. */
public class Instrumenting implements ClassFileTransformer {
    static Instrumentation agent;

    public static void premain(String options, Instrumentation instrumentation) {
        Check.equal("given", options);
        agent = instrumentation;
    }

    public static void agentmain(String options, Instrumentation instrumentation) {
        premain(options, instrumentation);
    }

    static class Target implements Supplier<String> {
        static String direct() {
            return "AAA-direct";
        }

        @Override
        public String get() {
            Supplier<String> lambda = () -> "AAA";
            return lambda.get() + "-virtual";
        }

        static String around(Check.Action action) throws Throwable {
            action.run();
            return "AAA-running";
        }
    }

    volatile String replacement = "BBB";

    /** Changes text in the constant pool. */
    static byte[] edit(byte[] bytes, String from, String to) {
        return new String(bytes, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        return name.equals("Instrumenting$Target") ? edit(bytes, "AAA", replacement) : null;
    }

    /** Runs long enough for the calls to be compiled and inlined. */
    static void expect(String prefix) {
        Supplier<String> target = new Target();
        String direct = prefix + "-direct", virtual = prefix + "-virtual";
        for (int i = 0; i < 100_000; i++) {
            if (!Target.direct().equals(direct) || !target.get().equals(virtual)) Check.equal(direct + virtual, Target.direct() + target.get());
        }
    }

    static void exercise() throws Throwable {
        Instrumenting transformer = new Instrumenting();
        agent.addTransformer(transformer, true);
        expect("BBB");
        transformer.replacement = "CCC";
        Check.equal("BBB-running", Target.around(() -> agent.retransformClasses(Target.class)));
        expect("CCC");
        agent.removeTransformer(transformer);
        agent.retransformClasses(Target.class, String.class);
        expect("AAA");

        byte[] original = Isolated.classFile("Instrumenting$Target");
        agent.redefineClasses(new ClassDefinition(Target.class, edit(original, "AAA", "DDD")));
        expect("DDD");
        Check.raises(UnsupportedOperationException.class,
                () -> agent.redefineClasses(new ClassDefinition(Target.class, edit(original, "around", "abound"))));
        Check.raises(ClassFormatError.class, () -> agent.redefineClasses(new ClassDefinition(Target.class, Arrays.copyOf(original, 99))));
        Check.raises(UnmodifiableClassException.class, () -> agent.retransformClasses(int[].class));
        expect("DDD");
        Check.that(Arrays.asList(agent.getAllLoadedClasses()).contains(Target.class), "the class is listed");
        Check.equal(8000, agent.getObjectSize(new long[1000]) - agent.getObjectSize(new long[0]));
    }

    static void launch(String... options) throws Exception {
        List<String> command = Child.command(options);
        command.addAll(List.of("Instrumenting", "child"));
        Check.equal(0, new ProcessBuilder(command).inheritIO().start().waitFor());
    }

    public static void main(String[] args) throws Throwable {
        if (args.length > 0) {
            if (agent == null) {
                VirtualMachine.attach("" + ProcessHandle.current().pid()).loadAgent("agent.jar", "given");
            }
            exercise();
            return;
        }
        Child.writeAgentJar(Instrumenting.class);
        launch("-javaagent:agent.jar=given", "-Xint");
        launch("-javaagent:agent.jar=given", "-Xbatch");
        launch("-Djdk.attach.allowAttachSelf");
    }
}
