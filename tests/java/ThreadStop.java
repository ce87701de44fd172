// until: 17

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;

/** Suspending and stopping a thread, which later releases of the JDK have dropped. */
public class ThreadStop {
    static volatile long turns;

    @SuppressWarnings({"deprecation", "removal"})
    public static void main(String[] args) throws Exception {
        AtomicReference<Throwable> thrown = new AtomicReference<>();
        CountDownLatch running = new CountDownLatch(1);
        Thread spinner = ThreadLife.start(() -> {
            running.countDown();
            while (true) turns++;
        }, thrown);
        running.await();
        spinner.suspend();
        long before = turns;
        Thread.sleep(20);
        Check.that(turns - before <= 10_000, "a suspended thread stops at its next poll");
        spinner.resume();
        for (before = turns; turns == before; ) Thread.yield();
        spinner.stop();
        spinner.join();
        Check.that(thrown.get() instanceof ThreadDeath, "stop ends a loop");
    }
}
