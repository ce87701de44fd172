import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import java.util.function.IntSupplier;

/** Instructions are resolved and rewritten while other threads run them. */
public class ResolutionRaces extends ClassLoader {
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
        byte[] bytes = Work.class.getResourceAsStream("ResolutionRaces$Work.class").readAllBytes();
        IntSupplier[] copies = new IntSupplier[100];
        for (int i = 0; i < copies.length; i++) {
            copies[i] = (IntSupplier) new ResolutionRaces().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
        int expected = new Work().getAsInt();
        CyclicBarrier start = new CyclicBarrier(3);
        FutureTask<?>[] tasks = new FutureTask<?>[start.getParties()];
        for (int i = 0; i < tasks.length; i++) {
            tasks[i] = new FutureTask<>(() -> {
                for (IntSupplier copy : copies) {
                    start.await();
                    Check.equal(expected, copy.getAsInt());
                }
                return null;
            });
            new Thread(tasks[i]).start();
        }
        for (FutureTask<?> task : tasks) task.get();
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
