// flags: -Xms16m -Xmx16m -XX:+AlwaysPreTouch
// modes: -Xint
import java.nio.file.Files;
import java.nio.file.Path;

/** Many threads wait briefly on short-lived objects, and resident memory levels off. */
public class MonitorsLevelOff {
    static long residentKilobytes() throws Exception {
        return 4 * Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
    }

    static void waitOnFreshObjects(int each) throws InterruptedException {
        Thread[] threads = new Thread[400];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = Threads.start(() -> {
                for (int j = 0; j < each; j++) {
                    Object lock = new Object();
                    synchronized (lock) {
                        lock.wait(1);
                    }
                }
            });
        }
        for (Thread thread : threads) thread.join();
    }

    public static void main(String[] args) throws Exception {
        residentKilobytes();
        waitOnFreshObjects(50);
        long before = residentKilobytes();
        waitOnFreshObjects(500);
        long growth = residentKilobytes() - before;
        // 200,000 monitors would take over 12 MB.
        Check.that(growth < 6000, "resident memory grew by " + growth + " KB");
    }
}
