// flags: -Xss256k -Xmx128m
// modes: -Xmixed
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;

/** Ten thousand live threads meet at a barrier, and what their frames hold survives collections. */
public class ManyThreads {
    static final int THREADS = 10_000;

    public static void main(String[] args) throws InterruptedException {
        CountDownLatch arrived = new CountDownLatch(THREADS), collected = new CountDownLatch(1);
        AtomicInteger intact = new AtomicInteger();
        Thread[] threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            int number = i;
            threads[i] = Threads.start(() -> {
                int[] mine = {number};
                arrived.countDown();
                collected.await();
                if (mine[0] == number) intact.incrementAndGet();
            });
        }
        arrived.await();
        System.gc();
        System.gc();
        collected.countDown();
        for (Thread thread : threads) thread.join();
        Check.equal(THREADS, intact.get());
    }
}
