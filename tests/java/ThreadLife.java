import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;

/** What one thread can do to another, also in the moment after start() when it has not yet run. */
public class ThreadLife {
    static Thread start(Check.Action action, AtomicReference<Throwable> thrown) {
        Thread thread = new Thread(() -> {
            try {
                action.run();
            } catch (Throwable t) {
                thrown.set(t);
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        Check.equal(1, Thread.activeCount());
        AtomicReference<Throwable> thrown = new AtomicReference<>();
        for (int i = 0; i < 100; i++) {
            Thread parker = new Thread(LockSupport::park);
            parker.start();
            LockSupport.unpark(parker);
            parker.join();
            Thread sleeper = start(() -> Thread.sleep(Long.MAX_VALUE), thrown);
            sleeper.interrupt();
            sleeper.join();
            Check.equal("sleep interrupted", thrown.getAndSet(null).getMessage());
            Check.equal(Thread.State.TERMINATED, sleeper.getState());
        }

        CountDownLatch latch = new CountDownLatch(1);
        Thread waiter = start(latch::await, thrown);
        while (waiter.getState() != Thread.State.WAITING) Thread.yield();
        Check.equal("park", Thread.getAllStackTraces().get(waiter)[0].getMethodName());
        latch.countDown();
        waiter.join();
        Check.that(!Thread.getAllStackTraces().containsKey(waiter), "an ended thread is not listed");
    }
}
