import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Says whether hot code still allocates an array that it only passes to an empty method. */
public class BlackHole {
    static void consume(Object value) {}

    static void step() {
        consume(new long[2]);
    }

    static void repeat(int steps) {
        for (int i = 0; i < steps; i++) step();
    }

    public static void main(String[] args) {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        for (int round = 0; round < 200; round++) repeat(1_000);
        long before = threads.getCurrentThreadAllocatedBytes();
        repeat(10_000);
        System.out.println("allocated " + (threads.getCurrentThreadAllocatedBytes() - before >= 320_000));
    }
}
