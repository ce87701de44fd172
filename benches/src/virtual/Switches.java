package virtual;

import harness.Checksum;
import harness.Report;
import harness.Rounds;
import harness.Size;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;

/** Starts virtual threads and switches between them, in the way that the second argument names. */
public final class Switches {
    private Switches() {}

    private static long runAll(int count, IntFunction<Callable<Long>> body) throws Exception {
        FutureTask<?>[] results = new FutureTask<?>[count];
        for (int i = 0; i < count; i++) {
            results[i] = new FutureTask<>(body.apply(i));
            Thread.startVirtualThread(results[i]);
        }
        long sum = 0;
        for (FutureTask<?> result : results) {
            sum = Checksum.mix(sum, (Long) result.get());
        }
        return sum;
    }

    private static long create(int waves) throws Exception {
        long sum = 0;
        for (int wave = 0; wave < waves; wave++) {
            sum = Checksum.mix(sum, runAll(1000, number -> () -> number * 31L));
        }
        return sum;
    }

    /** Yields {@code turns} times at the bottom of a stack of {@code depth} frames. */
    private static long yields(int depth, int turns, String label) {
        if (depth > 0) {
            return Checksum.mix(yields(depth - 1, turns, label), label.length());
        }
        for (int i = 0; i < turns; i++) {
            Thread.yield();
        }
        return turns;
    }

    /** Two threads take turns. */
    private static final class Table {
        /** With plain elements a player could miss the first turn while the other misses the player. */
        private final AtomicReferenceArray<Thread> players = new AtomicReferenceArray<>(2);
        private volatile int turn;

        long park(int player, int hits) {
            players.set(player, Thread.currentThread());
            for (int i = 0; i < hits; i++) {
                while (turn % 2 != player) {
                    LockSupport.park();
                }
                turn++;
                LockSupport.unpark(players.get(1 - player));
            }
            return hits;
        }

        synchronized long await(int player, int hits) throws InterruptedException {
            for (int i = 0; i < hits; i++) {
                while (turn % 2 != player) {
                    wait();
                }
                turn++;
                notify();
            }
            return hits;
        }
    }

    private static long pingPong(int hits, boolean waits) throws Exception {
        Table[] tables = new Table[8];
        java.util.Arrays.setAll(tables, i -> new Table());
        return runAll(2 * tables.length,
                i -> () -> waits ? tables[i / 2].await(i % 2, hits) : tables[i / 2].park(i % 2, hits));
    }

    /** Tokens go round a ring of threads, through queues. */
    private static long ring(int laps) throws Exception {
        int size = 1000;
        var queues = java.util.stream.Stream.generate(() -> new ArrayBlockingQueue<Long>(4)).limit(size).toList();
        for (int i = 0; i < size; i += 50) {
            queues.get(i).put(0L);
        }
        return runAll(size, i -> () -> {
            BlockingQueue<Long> next = queues.get((i + 1) % size);
            for (int lap = 0; lap < laps; lap++) {
                next.put(queues.get(i).take() + 1);
            }
            return (long) laps;
        });
    }

    public static void main(String[] args) throws Exception {
        Size size = new Size(args);
        Report.checksum(Rounds.median(() -> switch (args[1]) {
            case "create" -> create(size.work(500));
            case "yield" -> runAll(100, i -> () -> yields(0, size.work(20_000), "shallow"));
            case "deep" -> runAll(100, i -> () -> yields(200, size.work(20_000), "deep"));
            case "park" -> pingPong(size.work(100_000), false);
            case "wait" -> pingPong(size.work(10_000), true);
            case "ring" -> ring(size.work(1000));
            default -> throw new IllegalArgumentException(args[1]);
        }));
    }
}
