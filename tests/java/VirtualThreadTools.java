// since: 25
// modes: -Xmixed
// flags: -Xprof
// output: VirtualThreadTools.spin
import java.nio.file.Files;
import java.nio.file.Path;

/** The JDK's tools and the profiler see one virtual thread that runs, and one that is blocked behind it. */
public class VirtualThreadTools {
    static final class Gate {}

    static final class Held {}

    static final Gate GATE = new Gate();
    static volatile boolean isSpinning;

    static void spin() {
        synchronized (GATE) {
            isSpinning = true;
            while (isSpinning) Thread.onSpinWait();
        }
    }

    static void block(Held held) {
        synchronized (held) {
            synchronized (GATE) {
                Check.that(!isSpinning, "the other thread has left");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "2");
        Thread.ofVirtual().name("spinner").start(VirtualThreadTools::spin);
        while (!isSpinning) Thread.sleep(1);
        Thread blocked = Thread.ofVirtual().name("blocked").start(() -> block(new Held()));
        while (blocked.getState() != Thread.State.BLOCKED) Thread.sleep(1);

        AttachTools.expect("jstack PID", "Carrying virtual thread #\\d+\\s+at jdk.internal.vm.Continuation.run.*"
                + "Mounted virtual thread.*VirtualThreadTools.spin\\S*\\s+- locked \\S+ \\(a VirtualThreadTools.Gate");
        AttachTools.expect("jcmd PID Thread.vthread_scheduler", "ForkJoinPool.*parallelism = 2");
        Path file = Path.of("threads.txt").toAbsolutePath();
        AttachTools.expect("jcmd PID Thread.dump_to_file -overwrite " + file, "Created");
        String dump = Files.readString(file);
        Check.that(dump.matches("(?s).*\"spinner\" virtual RUNNABLE.*VirtualThreadTools.spin\\S*\\s+- locked <VirtualThreadTools.Gate.*"), dump);
        Check.that(dump.matches("(?s).*\"blocked\" virtual BLOCKED[^\n]*\\s+at VirtualThreadTools.block\\S*"
                + "\\s+- locked <VirtualThreadTools.Held\\S*\\s+- waiting to lock <VirtualThreadTools.Gate.*"), dump);
        isSpinning = false;
        blocked.join();
    }
}
