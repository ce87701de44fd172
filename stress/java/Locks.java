import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;

/** Locks, hashes, waits on and replaces shared objects while they move. */
public final class Locks extends Torture {
    private static class Cell {
        final AtomicInteger entries = new AtomicInteger();
        final AtomicInteger hash = new AtomicInteger();
        int count;
        Thread holder;

        synchronized void fail() {
            throw new IllegalStateException();
        }
    }

    private final AtomicReferenceArray<Cell> cells = new AtomicReferenceArray<>(64);
    private volatile Thread victim;
    private volatile Object garbage;

    /** Each class learns about bias separately. */
    private static Cell newCell(SplittableRandom random) {
        return switch (random.nextInt(100)) {
            case 0 -> new Cell() {};
            case 1, 2, 3 -> new Cell() {};
            case 4, 5, 6, 7, 8, 9, 10, 11, 12 -> new Cell() {};
            default -> new Cell();
        };
    }

    @Override
    void step(SplittableRandom random) {
        int index = random.nextInt(1 + random.nextInt(cells.length()));
        if (cells.get(index) == null || random.nextInt(50) == 0) cells.set(index, newCell(random));
        Cell cell = cells.get(index);
        switch (random.nextInt(40)) {
            case 0 -> checkHash(cell);
            case 1 -> garbage = new byte[random.nextInt(50_000)];
            case 2 -> {
                try {
                    cell.fail();
                } catch (IllegalStateException expected) {
                    check(!Thread.holdsLock(cell), "an exception unlocks");
                }
            }
            case 3 -> {
                Thread other = victim;
                victim = Thread.currentThread();
                if (random.nextInt(20) == 0) interruptWaiter(cell, random);
                else LockSupport.unpark(other);
            }
            case 4 -> nest(cell, random.nextInt(100), random);
            default -> nest(cell, random.nextInt(3), random);
        }
    }

    private void nest(Cell cell, int depth, SplittableRandom random) {
        synchronized (cell) {
            if (depth > 0) nest(cell, depth - 1, random);
            else critical(cell, random);
            check(Thread.holdsLock(cell), "the lock is still held");
        }
    }

    private void critical(Cell cell, SplittableRandom random) {
        check(cell.holder == null && cell.count == cell.entries.getAndIncrement(), "mutual exclusion");
        cell.holder = Thread.currentThread();
        switch (random.nextInt(200)) {
            case 0 -> Thread.yield();
            case 1 -> checkHash(cell);
            case 2 -> LockSupport.parkNanos(10_000);
            case 3, 4, 5 -> cell.notify();
            case 6, 7, 8 -> cell.notifyAll();
            case 9, 10 -> garbage = new int[1000];
            default -> {}
        }
        check(cell.holder == Thread.currentThread(), "mutual exclusion");
        cell.holder = null;
        cell.count++;
        if (random.nextInt(300) == 0) {
            try {
                cell.wait(1);
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }
    }

    /** A lost interrupt hangs here. */
    private static void interruptWaiter(Cell cell, SplittableRandom random) {
        Thread waiter = start(() -> {
            synchronized (cell) {
                try {
                    while (true) cell.wait();
                } catch (InterruptedException expected) {
                    check(Thread.holdsLock(cell) && !Thread.interrupted(), "the state after an interrupt");
                }
            }
        });
        LockSupport.parkNanos(random.nextInt(300_000));
        waiter.interrupt();
        try {
            waiter.join();
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    private static void checkHash(Cell cell) {
        int hash = System.identityHashCode(cell);
        int earlier = cell.hash.getAndSet(hash);
        check(earlier == 0 || earlier == hash, "the hash is stable");
    }

    @Override
    void verify() {
        for (int i = 0; i < cells.length(); i++) {
            Cell cell = cells.get(i);
            if (cell != null) nest(cell, 0, new SplittableRandom(i));
        }
    }

    public static void main(String[] args) throws Exception {
        new Locks().run(args);
    }
}
