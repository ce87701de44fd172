// modes: -Xmixed
// absent: ASSERTION FAILED

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.List;

/** An agent may replace every class, even those that the JDK needs to let a changed module read the agent's. */
public class InstrumentingEverything implements ClassFileTransformer {
    static boolean isChild;

    public static void premain(String options, Instrumentation instrumentation) {
        isChild = true;
        instrumentation.addTransformer(new InstrumentingEverything());
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        return bytes.clone();
    }

    public static void main(String[] args) throws Exception {
        if (!isChild) {
            Child.writeAgentJar(InstrumentingEverything.class);
            List<String> command = Child.command("-javaagent:agent.jar", "InstrumentingEverything");
            Check.equal(0, new ProcessBuilder(command).inheritIO().start().waitFor());
            return;
        }
        for (String name : List.of("java.sql.Time", "java.time.Year")) {
            Module changed = Class.forName(name).getModule();
            Check.that(changed.canRead(InstrumentingEverything.class.getModule()), name);
        }
    }
}
