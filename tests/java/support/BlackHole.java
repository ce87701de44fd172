import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Says whether hot code still allocates an array that it only passes to an empty method. */
public class BlackHole {
    static void consume(Object value) {}

    static void step() {
        consume(new long[2]);
    }

    public static void main(String[] args) {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        for (int i = 0; i < 200_000; i++) step();
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 10_000; i++) step();
        System.out.println("allocated " + (threads.getCurrentThreadAllocatedBytes() - before >= 320_000));
    }
}
