import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.ThreadFactory;

/** Runs a program's random steps on several threads. Arguments: SEED MILLISECONDS. */
abstract class Torture {
    private static final ThreadFactory THREADS = threads();

    /** With the property {@code torture.virtual}, threads are virtual where the JDK has them. */
    private static ThreadFactory threads() {
        if (!Boolean.getBoolean("torture.virtual") || Runtime.version().feature() < 21) return Thread::new;
        try {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        } catch (ReflectiveOperationException missing) {
            throw new AssertionError(missing);
        }
    }

    abstract void step(SplittableRandom random) throws Exception;

    /** Checks what must hold once every thread has ended. */
    abstract void verify() throws Exception;

    static void check(boolean condition, String what) {
        if (!condition) throw new AssertionError(what);
    }

    final void run(String[] args) throws Exception {
        SplittableRandom seeds = new SplittableRandom(Long.parseLong(args[0]));
        long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000;
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        List<Thread> lanes = new ArrayList<>();
        for (int i = 2 + seeds.nextInt(14); i > 0; i--) {
            SplittableRandom random = seeds.split();
            lanes.add(start(() -> {
                // Some of the steps run on short-lived threads, so that ids and biases are inherited.
                do {
                    steps(random, end);
                    start(() -> steps(random, end)).join();
                } while (System.nanoTime() < end);
            }));
        }
        for (Thread lane : lanes) lane.join();
        verify();
    }

    private void steps(SplittableRandom random, long end) throws Exception {
        int left = random.nextInt(2000);
        do {
            step(random);
        } while (left-- > 0 && System.nanoTime() < end);
    }

    interface Body {
        void run() throws Exception;
    }

    static Thread start(Body body) {
        Thread thread = THREADS.newThread(() -> {
            try {
                body.run();
            } catch (Exception failure) {
                throw new AssertionError(failure);
            }
        });
        thread.start();
        return thread;
    }
}
