// since: 21
// modes: -Xmixed
// collectors: all
// flags: -Xmx64m -Xmn4m -XX:CollectEvery=100 -XX:FullCollectEvery=15 -XX:+VerifyAfterGC -XX:MaxTenuringThreshold=1 -XX:CompileThreshold=100 -XX:DeoptimizeEvery=1000 -XX:InitiatingHeapOccupancyPercent=1 -XX:CMSInitiatingOccupancyFraction=1
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;

/** Threads sleep, wake and finish while only their frozen frames hold their objects. The argument is their number. */
public class VirtualThreadsCollected {
    record Link(long value, Link next) {}

    static long live(int depth, Link chain, CountDownLatch allStarted) throws InterruptedException {
        Link own = new Link(chain.value + 1, chain);
        if (depth == 0) {
            allStarted.countDown();
            allStarted.await();
        }
        long below = depth == 0 ? 0 : live(depth - 1, own, allStarted);
        if (depth % 16 == 0) Thread.sleep(1);
        return below + own.value - own.next.value;
    }

    public static void main(String[] args) throws Exception {
        int threads = args.length > 0 ? Integer.parseInt(args[0]) : 5000;
        CountDownLatch allStarted = new CountDownLatch(threads), allDone = new CountDownLatch(threads);
        AtomicInteger right = new AtomicInteger();
        for (int i = 0; i < threads; i++) {
            int number = i, depth = i % 50 == 0 ? 100 : i % 4;
            Thread.startVirtualThread(() -> {
                try {
                    if (live(depth, new Link(number, null), allStarted) == depth + 1) right.incrementAndGet();
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                } finally {
                    allDone.countDown();
                }
            });
        }
        allDone.await();
        Check.equal(threads, right.get());
    }
}
