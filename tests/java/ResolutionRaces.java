import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import java.util.function.IntSupplier;

/** Instructions are resolved and rewritten while other threads run them. */
public class ResolutionRaces {
    public static class Work implements IntSupplier {
        static final String TEXT = new String("text");
        static long[] shared = {1, 2, 3};
        int count;
        Object last;

        public int getAsInt() {
            Work own = new Work();
            for (int i = 0; i < 30; i++) {
                // Each case is first reached after the method has been fused.
                switch (i / 8) {
                    case 0 -> own.count += TEXT.length();
                    case 1 -> own.last = new int[own.count];
                    case 2 -> own.count += (int) shared[i % 3];
                    default -> own.count += own.last instanceof int[] array ? array.length : -1;
                }
            }
            return own.count;
        }
    }

    static class Slow {
        static int value;

        static {
            for (int i = 0; i < 20; i++) read();
            initializing.countDown();
            while (reader.getState() == Thread.State.NEW) Thread.onSpinWait();
            java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
            value = 42;
        }
    }

    static final CountDownLatch initializing = new CountDownLatch(1);
    static Thread reader;

    static int read() {
        return Slow.value;
    }

    public static void main(String[] args) throws Exception {
        freshCopies();
        sitesStayGuardedDuringInitialization();
    }

    static void freshCopies() throws Exception {
        byte[] bytes = Isolated.classFile("ResolutionRaces$Work");
        IntSupplier[] copies = new IntSupplier[100];
        for (int i = 0; i < copies.length; i++) {
            copies[i] = (IntSupplier) Isolated.define(bytes).getConstructor().newInstance();
        }
        int expected = new Work().getAsInt();
        CyclicBarrier start = new CyclicBarrier(3);
        Thread[] threads = new Thread[start.getParties()];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = Threads.start(() -> {
                for (IntSupplier copy : copies) {
                    start.await();
                    Check.equal(expected, copy.getAsInt());
                }
            });
        }
        for (Thread thread : threads) thread.join();
    }

    /** The initialising thread has run {@code read} many times, and another thread must still wait there. */
    static void sitesStayGuardedDuringInitialization() throws Exception {
        FutureTask<Integer> seen = new FutureTask<>(ResolutionRaces::read);
        reader = new Thread(seen);
        new Thread(ResolutionRaces::read).start();
        initializing.await();
        reader.start();
        Check.equal(42, (int) seen.get());
    }
}
