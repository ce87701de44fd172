import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/** Child JVMs. */
final class Child {
    /** The command that runs this VM again, with its options and class path, and then these arguments. */
    static List<String> command(String... arguments) {
        List<String> command = new ArrayList<>(List.of(ProcessHandle.current().info().command().orElseThrow()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(arguments));
        return command;
    }

    /** Writes agent.jar, which names a class of the class path as an agent that may change classes. */
    static void writeAgentJar(Class<?> agent) throws IOException {
        Manifest manifest = new Manifest();
        Map.of("Manifest-Version", "1.0", "Premain-Class", agent.getName(), "Agent-Class", agent.getName(),
                "Can-Redefine-Classes", "true", "Can-Retransform-Classes", "true").forEach(manifest.getMainAttributes()::putValue);
        new JarOutputStream(Files.newOutputStream(Path.of("agent.jar")), manifest).close();
    }

    /** Runs a class in the JVM that java.home names, as build tools do. */
    public static void main(String[] args) throws Exception {
        List<String> command = command(args);
        command.set(0, System.getProperty("java.home") + "/bin/java");
        System.exit(new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
