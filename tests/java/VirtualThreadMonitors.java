// since: 25
// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2 -Xmx32m -XX:CollectEvery=10 -XX:DeoptimizeEvery=50
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntFunction;

/** With two carriers, each of these would hang if a monitor pinned its thread. */
public class VirtualThreadMonitors {
    static final int THREADS = 40;
    static int count;

    record Task(Thread thread, FutureTask<?> result) {
        static Task start(Callable<?> body) {
            FutureTask<?> result = new FutureTask<>(body);
            return new Task(Thread.startVirtualThread(result), result);
        }

        void await(Thread.State state) throws Exception {
            while (thread.getState() != state) {
                if (result.isDone()) throw new AssertionError("ended with " + result.get());
                Thread.sleep(1);
            }
        }
    }

    static List<Task> startAll(IntFunction<Callable<?>> body) {
        List<Task> tasks = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) tasks.add(Task.start(body.apply(i)));
        return tasks;
    }

    static void finish(List<Task> tasks) throws Exception {
        for (Task task : tasks) task.result.get();
    }

    static void reentrantLockInsideSynchronized() throws Exception {
        ReentrantLock lock = new ReentrantLock(true);
        finish(startAll(number -> () -> {
            Object own = new Object();
            for (int i = 0; i < 50; i++) {
                synchronized (own) {
                    lock.lock();
                    Thread.yield();
                    lock.unlock();
                    Check.that(Thread.holdsLock(own), "the lock has come along");
                }
                Check.that(!Thread.holdsLock(own), "the lock is released");
            }
            return null;
        }));
    }

    static synchronized void increment(int depth) {
        int before = count;
        if (depth > 0) increment(depth - 1);
        else Thread.yield();
        count = before + 1;
    }

    /** The values that are live across the contended entry may be in any register. */
    static void exclusion() throws Exception {
        Callable<?> body = () -> {
            double weight = 1;
            long sum = 0;
            for (int i = 0; i < 200; i++) {
                int[] box = {i};
                weight += 0.5;
                synchronized (VirtualThreadMonitors.class) {
                    increment(0);
                    sum += box[0];
                }
                increment(i % 100 == 0 ? 70 : 1);
            }
            Check.equal(List.of(101.0, 19900L), List.of(weight, sum));
            return null;
        };
        List<Task> tasks = startAll(number -> body);
        body.call();
        finish(tasks);
        Check.equal(400 * (THREADS + 1), count);
    }

    static void waitingInTurn() throws Exception {
        int[] turn = {0};
        finish(startAll(number -> () -> {
            for (int round = 0; round < 5; round++) {
                synchronized (turn) {
                    synchronized (turn) {
                        while (turn[0] % THREADS != number) turn.wait(number % 2 * 10_000);
                    }
                    turn[0]++;
                    turn.notifyAll();
                }
            }
            return null;
        }));
    }

    static void statesTimeoutsAndInterrupts() throws Exception {
        Object lock = new Object();
        Task waiter = Task.start(() -> {
            Check.raises(IllegalMonitorStateException.class, lock::wait);
            synchronized (lock) {
                long start = System.nanoTime();
                lock.wait(20);
                Check.that(System.nanoTime() - start >= 20_000_000, "the time has passed");
                Check.equal("wait0", Check.raises(InterruptedException.class, lock::wait).getStackTrace()[0].getMethodName());
                Check.that(Thread.holdsLock(lock) && !Thread.interrupted(), "the state after an interrupt");
                lock.wait();
                Check.that(Thread.interrupted(), "a notification is not lost to an interrupt");
            }
            return null;
        });
        waiter.await(Thread.State.WAITING);
        synchronized (lock) {
            waiter.thread.interrupt();
            waiter.await(Thread.State.BLOCKED);
        }
        waiter.await(Thread.State.WAITING);
        Check.equal("wait0", waiter.thread.getStackTrace()[0].getMethodName());
        synchronized (lock) {
            lock.notify();
            Check.equal(Thread.State.BLOCKED, waiter.thread.getState());
            waiter.thread.interrupt();
        }
        waiter.result.get();
    }

    static final Object SHARED = new Object();
    static final CountDownLatch PINNED = new CountDownLatch(2);

    static void enterPinned() {
        PINNED.countDown();
        synchronized (SHARED) {
            count++;
        }
    }

    static class First { static { enterPinned(); } }

    static class Second { static { enterPinned(); } }

    /** The exit wakes an unmounted thread first, but both carriers are blocked behind it. */
    static void pinnedThreadsPassUnmountedOnes() throws Exception {
        List<Task> tasks = new ArrayList<>();
        synchronized (SHARED) {
            for (Callable<?> body : List.<Callable<?>>of(() -> { synchronized (SHARED) { return count++; } }, First::new, Second::new)) {
                tasks.add(Task.start(body));
                tasks.getLast().await(Thread.State.BLOCKED);
            }
            PINNED.await();
        }
        finish(tasks);
    }

    public static void main(String[] args) throws Exception {
        // The finalizer's thread loads this class while the main one defines its module.
        Check.equal(Object.class.getModule(), Class.forName("java.lang.VirtualThread").getModule());
        reentrantLockInsideSynchronized();
        exclusion();
        waitingInTurn();
        statesTimeoutsAndInterrupts();
        pinnedThreadsPassUnmountedOnes();
    }
}
