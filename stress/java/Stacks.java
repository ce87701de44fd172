import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;

/** Threads pause at any depth, while their frames alone hold their objects and their locks. */
public final class Stacks extends Torture {
    private record Link(long value, Link next) {}

    private final Object[] locks = {new Object(), new Object(), new Object(), new Object()};
    private volatile Thread recent;
    private volatile Object garbage;

    @Override
    void step(SplittableRandom random) throws InterruptedException {
        int depth = random.nextInt(1 + random.nextInt(200));
        check(descend(depth, 0, new Link(0, null), random) == depth, "each frame returns once");
    }

    /** Locks are taken in the order of the array, from {@code nextLock} on. */
    private long descend(int depth, int nextLock, Link parent, SplittableRandom random) throws InterruptedException {
        Link own = new Link(random.nextLong(), parent);
        long value = own.value;
        double half = value / 2.0;
        pause(random);
        long below = -1;
        if (depth > 0 && nextLock < locks.length && random.nextInt(300) == 0) {
            int index = random.nextInt(nextLock, locks.length);
            synchronized (locks[index]) {
                if (random.nextInt(10) == 0) locks[index].notifyAll();
                if (random.nextInt(40) == 0) locks[index].wait(1);
                below = descend(depth - 1, index + 1, own, random);
                check(Thread.holdsLock(locks[index]), "the lock is still held");
            }
        } else if (depth > 0) {
            below = descend(depth - 1, nextLock, own, random);
        }
        pause(random);
        check(own.value == value && own.next == parent && half == value / 2.0, "the frame is intact");
        return below + 1;
    }

    private void pause(SplittableRandom random) {
        switch (random.nextInt(400)) {
            case 0, 1, 2, 3, 4, 5, 6, 7 -> Thread.yield();
            case 8 -> LockSupport.parkNanos(10_000);
            case 9, 10 -> garbage = new byte[random.nextInt(20_000)];
            case 11 -> {
                Thread other = recent;
                recent = Thread.currentThread();
                if (other != null && random.nextInt(10) == 0) garbage = other.getStackTrace();
            }
            case 12 -> check(new Throwable().getStackTrace().length > 3, "the trace reaches the thread's start");
            default -> {}
        }
    }

    @Override
    void verify() {
        for (Object lock : locks) {
            synchronized (lock) {
                garbage = null;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        new Stacks().run(args);
    }
}
