package virtual;

import harness.Checksum;
import harness.Report;
import harness.Size;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** A million threads stay parked while another allocates: their memory, and the young pauses beside them. */
public final class Parked {
    private static volatile boolean released;
    private static volatile Object garbage;

    private Parked() {}

    private static long usedAfterCollection() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    public static void main(String[] args) throws Exception {
        Size size = new Size(args);
        Thread[] threads = new Thread[size.work(1_000_000)];
        CountDownLatch started = new CountDownLatch(threads.length);
        AtomicLong sum = new AtomicLong();
        long before = usedAfterCollection();
        for (int i = 0; i < threads.length; i++) {
            long number = i;
            threads[i] = Thread.startVirtualThread(() -> {
                started.countDown();
                while (!released) {
                    LockSupport.park();
                }
                sum.addAndGet(Checksum.mix(0, number));
            });
        }
        started.await();
        Report.metric("thread_bytes", (double) (usedAfterCollection() - before) / threads.length, "B");

        Report.beginMeasuring();
        for (int i = 0; i < 10_000_000; i++) {
            garbage = new byte[1000];
        }
        Report.endMeasuring();

        released = true;
        for (Thread thread : threads) {
            LockSupport.unpark(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
        Report.checksum(sum.get());
    }
}
