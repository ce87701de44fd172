// flags: -Xlog:safepoint
// collectors: all
// modes: -Xbatch
// output: Reaching safepoint:
import java.util.Arrays;

/** Collections finish while other threads run counted loops that would take years, and huge copies and fills. */
public class SafepointInLoops {
    static volatile long sink;
    static volatile int started;

    static long nested(int bound) {
        long sum = 0;
        for (int i = 0; i < bound; i++) {
            for (int j = 0; j < bound; j++) sum = sum * 31 + (i ^ j);
        }
        return sum;
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 2000; i++) sink = nested(20);
        Threads.daemon("counter", () -> {
            started = 1;
            sink = nested(Integer.MAX_VALUE);
        });
        Threads.daemon("copier", () -> {
            int[] array = new int[4 << 20];
            for (int i = 0; ; i++) {
                Arrays.fill(array, i);
                System.arraycopy(array, 0, array, 1, array.length - 1);
            }
        });
        while (started == 0) Thread.sleep(1);
        for (int i = 0; i < 5; i++) {
            Thread.sleep(20);
            System.gc();
        }
    }
}
