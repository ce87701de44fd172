// collectors: all
// modes: -Xmixed
// flags: -Xmx32m

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Threads make objects faster than they can be finalized. The heap recovers once they stop. */
public class SlowFinalizers {
    static final AtomicInteger PENDING = new AtomicInteger();
    static volatile boolean started;
    final byte[] payload = new byte[20_000];

    SlowFinalizers() {
        PENDING.incrementAndGet();
    }

    @Override
    @SuppressWarnings("deprecation")
    protected void finalize() {
        LockSupport.parkNanos(20_000);
        PENDING.decrementAndGet();
    }

    static void produce() {
        while (!started) Thread.yield();
        try {
            for (int i = 0; i < 300; i++) new SlowFinalizers();
        } catch (OutOfMemoryError expected) {
            // The finalizer thread has fallen behind.
        }
    }

    static void pause() {
        System.gc();
        LockSupport.parkNanos(50_000_000);
    }

    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[8];
        for (int i = 0; i < threads.length; i++) threads[i] = new Thread(SlowFinalizers::produce);
        for (Thread thread : threads) thread.start();
        // What the main thread does while the heap is full must be linked already, and allocate nothing.
        threads[0].join(1);
        pause();
        started = true;
        for (Thread thread : threads) thread.join();
        while (PENDING.get() > 0) pause();
        byte[][] half = new byte[160][];
        for (int i = 0; i < half.length; i++) half[i] = new byte[100_000];
        Check.equal(100_000, half[0].length);
    }
}
