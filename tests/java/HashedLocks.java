// flags: -Xmx32m
// flags: -Xmx32m -XX:DeoptimizeInterval=200
import java.util.Random;

/** A lock on a hashed object takes the hash's place in the header, which must come back however the lock is used. */
public class HashedLocks {
    static final int THREADS = 3;
    static final int ROUNDS = 30_000;

    static final class Counter {
        final int hash = hashCode();
        int count;

        synchronized void add() {
            count++;
        }
    }

    static void use(Counter counter, Counter inner, int way) throws InterruptedException {
        synchronized (counter) {
            switch (way) {
                case 0 -> counter.add();
                case 1 -> {
                    inner.add();
                    counter.count++;
                }
                case 2 -> {
                    Check.equal(counter.hash, counter.hashCode());
                    counter.notifyAll();
                    counter.count++;
                }
                case 3 -> {
                    counter.wait(0, 1);
                    counter.count++;
                }
                default -> counter.count++;
            }
            Check.that(Thread.holdsLock(counter), "held");
        }
        Check.that(!Thread.holdsLock(counter), "released");
        Check.equal(counter.hash, System.identityHashCode(counter));
        Check.equal(inner.hash, inner.hashCode());
    }

    public static void main(String[] args) throws InterruptedException {
        Counter[] shared = new Counter[ROUNDS];
        java.util.Arrays.setAll(shared, i -> new Counter());
        Thread[] threads = new Thread[THREADS];
        for (int t = 0; t < THREADS; t++) {
            Random random = new Random(t);
            threads[t] = Threads.start(() -> {
                for (Counter counter : shared) {
                    int way = random.nextInt(6);
                    use(counter, new Counter(), way == 3 && random.nextInt(100) != 0 ? 4 : way);
                }
            });
        }
        for (Thread thread : threads) {
            thread.join();
        }
        for (Counter counter : shared) {
            Check.equal(THREADS, counter.count);
            Check.equal(counter.hash, counter.hashCode());
        }
    }
}
