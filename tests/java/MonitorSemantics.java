// flags: -XX:+UseBiasedLocking
// flags: -XX:-UseBiasedLocking
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Recursion, hashes, waiting, interrupts and thread states, in each state of the lock word. */
public class MonitorSemantics {
    static void awaitState(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static int nest(Object lock, int depth, int hashAt) {
        synchronized (lock) {
            int hash = depth == hashAt ? lock.hashCode() : 0;
            if (depth > 0) hash |= nest(lock, depth - 1, hashAt);
            Check.that(Thread.holdsLock(lock), "held");
            return hash;
        }
    }

    static int nestTwice(int[] lock) {
        synchronized (lock) {
            synchronized (lock) {
                return ++lock[0];
            }
        }
    }

    static void recursion() {
        for (int hashAt : new int[] {200, 199, 138, 137, 136, 0}) {
            Object lock = new Object();
            Check.equal(nest(lock, 200, hashAt), lock.hashCode());
            Check.that(!Thread.holdsLock(lock), "released");
            Check.raises(IllegalMonitorStateException.class, lock::notify);
            Check.raises(IllegalMonitorStateException.class, lock::wait);
        }
        int[] counter = {0};
        for (int i = 1; i <= 50_000; i++) Check.equal(i, nestTwice(counter));
    }

    static void notifiedThreadIsBlocked() throws InterruptedException {
        Object lock = new Object();
        Thread waiter = Threads.start(() -> {
            synchronized (lock) {
                synchronized (lock) {
                    lock.wait();
                }
                Check.that(Thread.holdsLock(lock) && Thread.interrupted(), "the count and the interrupt are kept");
            }
        });
        awaitState(waiter, Thread.State.WAITING);
        synchronized (lock) {
            lock.notify();
            Check.equal(Thread.State.BLOCKED, waiter.getState());
            waiter.interrupt();
        }
        waiter.join();
    }

    static void interrupts() throws InterruptedException {
        Object lock = new Object();
        Thread thread = Threads.start(() -> {
            synchronized (lock) {
                Check.raises(InterruptedException.class, lock::wait);
            }
            Check.raises(InterruptedException.class, () -> Thread.sleep(Long.MAX_VALUE));
            while (!Thread.interrupted()) LockSupport.park();
        });
        for (Thread.State state : new Thread.State[] {Thread.State.WAITING, Thread.State.TIMED_WAITING, Thread.State.WAITING}) {
            awaitState(thread, state);
            thread.interrupt();
        }
        thread.join();
    }

    static void biasOfSleepingAndDeadOwners() throws InterruptedException {
        int[] held = {0}, released = {0}, inherited = {0};
        CountDownLatch locked = new CountDownLatch(1), hashed = new CountDownLatch(1);
        Thread owner = Threads.start(() -> {
            nestTwice(released);
            nestTwice(inherited);
            synchronized (held) {
                locked.countDown();
                hashed.await();
                held[0]++;
            }
        });
        locked.await();
        Check.equal(2, nestTwice(released));
        int hash = held.hashCode();
        hashed.countDown();
        Check.equal(2, nestTwice(held));
        owner.join();
        Check.equal(2, nestTwice(inherited));
        System.gc();
        Check.equal(hash, held.hashCode());
    }

    static void contention() throws InterruptedException {
        int[] counter = {0};
        Thread[] threads = new Thread[8];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = Threads.start(() -> {
                for (int j = 0; j < 20_000; j++) nestTwice(counter);
            });
        }
        for (Thread thread : threads) thread.join();
        Check.equal(160_000, counter[0]);
    }

    public static void main(String[] args) throws InterruptedException {
        recursion();
        notifiedThreadIsBlocked();
        interrupts();
        biasOfSleepingAndDeadOwners();
        contention();
    }
}
