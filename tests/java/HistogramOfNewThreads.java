// modes: -Xmixed
// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.util.concurrent.Semaphore;
import javax.management.MBeanServer;
import javax.management.ObjectName;

/** A histogram without a collection takes its roots from today's threads, not from those of the last collection. */
public class HistogramOfNewThreads {
    static class Held {}

    static Thread[] hold(int count, Semaphore end) throws Exception {
        Semaphore started = new Semaphore(0);
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            threads[i] = new Thread(() -> {
                Held held = new Held();
                held.hashCode();
                started.release();
                end.acquireUninterruptibly();
                Reference.reachabilityFence(held);
            });
            threads[i].start();
        }
        started.acquire(count);
        return threads;
    }

    public static void main(String[] args) throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Semaphore end = new Semaphore(0);
        Thread[] ended = hold(50, end);
        System.gc();
        end.release(50);
        for (Thread thread : ended) thread.join();
        hold(70, end);
        Object table = server.invoke(commands, "gcClassHistogram", new Object[] {new String[] {"-all"}}, new String[] {String[].class.getName()});
        end.release(70);
        String row = table.toString().lines().filter(line -> line.endsWith("$Held")).findFirst().orElseThrow();
        // The ended threads' objects are dead, but no collection has found that yet.
        Check.equal("120", row.trim().split(" +")[1]);
    }
}
