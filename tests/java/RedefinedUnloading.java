// modes: -Xmixed
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/** A method that takes the place of a redefined and unloaded one starts afresh, and so gets optimised. */
public class RedefinedUnloading extends ClassLoader {
    static final int ROUNDS = 12;
    static Instrumentation agent;

    public static class Task implements Runnable {
        int count;

        @Override
        public void run() {
            count = 31 * count + 1;
        }
    }

    public static void premain(String options, Instrumentation instrumentation) {
        agent = instrumentation;
    }

    static void round(byte[] bytes) throws Exception {
        Class<?> type = new RedefinedUnloading().defineClass(null, bytes, 0, bytes.length);
        agent.redefineClasses(new ClassDefinition(type, bytes));
        Runnable task = (Runnable) type.getConstructor().newInstance();
        for (int i = 0; i < 60_000; i++) {
            task.run();
        }
    }

    public static void main(String[] args) throws Exception {
        if (agent != null) {
            byte[] bytes = RedefinedUnloading.class.getResourceAsStream("RedefinedUnloading$Task.class").readAllBytes();
            for (int i = 0; i < ROUNDS; i++) {
                round(bytes);
                System.gc();
            }
            return;
        }
        Manifest manifest = new Manifest();
        Map.of("Manifest-Version", "1.0", "Premain-Class", "RedefinedUnloading", "Can-Redefine-Classes", "true")
                .forEach(manifest.getMainAttributes()::putValue);
        new JarOutputStream(Files.newOutputStream(Path.of("agent.jar")), manifest).close();
        Process child = new ProcessBuilder(ProcessHandle.current().info().command().orElseThrow(), "-javaagent:agent.jar",
                "-Xshare:off", "-Xbatch", "-XX:+PrintCompilation", "-XX:CompileCommand=dontinline,*Task::run",
                "-cp", System.getProperty("java.class.path"), "RedefinedUnloading").redirectErrorStream(true).start();
        String log = new String(child.getInputStream().readAllBytes());
        Check.equal(0, child.waitFor());
        Check.equal(ROUNDS, log.lines().filter(line -> line.matches(".* 4 .*Task::run \\(\\d+ bytes\\)")).count());
    }
}
