// modes: -Xmixed
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;

/** A method that takes the place of a redefined and unloaded one starts afresh, and so gets optimised. */
public class RedefinedUnloading {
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
        Class<?> type = Isolated.define(bytes);
        agent.redefineClasses(new ClassDefinition(type, bytes));
        Runnable task = (Runnable) type.getConstructor().newInstance();
        for (int i = 0; i < 60_000; i++) {
            task.run();
        }
    }

    public static void main(String[] args) throws Exception {
        if (agent != null) {
            byte[] bytes = Isolated.classFile("RedefinedUnloading$Task");
            for (int i = 0; i < ROUNDS; i++) {
                round(bytes);
                System.gc();
            }
            return;
        }
        Child.writeAgentJar(RedefinedUnloading.class);
        Process child = new ProcessBuilder(Child.command("-javaagent:agent.jar", "-Xshare:off", "-Xbatch", "-XX:+PrintCompilation",
                "-XX:CompileCommand=dontinline,*Task::run", "RedefinedUnloading")).redirectErrorStream(true).start();
        String log = new String(child.getInputStream().readAllBytes());
        Check.equal(0, child.waitFor());
        Check.equal(ROUNDS, log.lines().filter(line -> line.matches(".* 4 .*Task::run \\(\\d+ bytes\\)")).count());
    }
}
