package wide;

import static wide.Operations.times;

import harness.Kernel;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.IntStream;

/** The building blocks of java.util.concurrent. */
final class Concurrent {
    static void addTo(Map<String, Kernel> all) {
        ThreadLocal<int[]> local = ThreadLocal.withInitial(() -> new int[] {1});
        all.put("thread-locals", times(10_000, rng -> local.get()[0] + (Thread.interrupted() ? 1 : 0)));
        AtomicLong counter = new AtomicLong();
        LongAdder adder = new LongAdder();
        ConcurrentLinkedQueue<Integer> queue = new ConcurrentLinkedQueue<>();
        ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
        all.put("atomics", times(1000, rng -> {
            lock.readLock().lock();
            adder.increment();
            queue.add(rng.below(100));
            lock.readLock().unlock();
            return queue.remove() + counter.incrementAndGet() - counter.getAndDecrement();
        }));
        all.put("fork-join", rng -> IntStream.range(0, 20_000).parallel().mapToLong(i -> (long) i * i % 7).sum());
        all.put("futures", times(500, rng -> {
            CompletableFuture<Integer> start = new CompletableFuture<>();
            CompletableFuture<Integer> end = start.thenApply(x -> x + 1).thenCombine(start, Integer::sum).exceptionally(e -> 0);
            start.complete(rng.below(100));
            return end.join();
        }));
    }
}
