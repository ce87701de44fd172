// since: 21
// flags: --enable-preview -Djdk.virtualThreadScheduler.parallelism=2
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/** A virtual thread keeps its identity, scoped values and stack trace from one carrier to the next. */
public class VirtualThreads {
    static final ScopedValue<Integer> NUMBER = ScopedValue.newInstance();
    static final ThreadLocal<Integer> LOCAL = new ThreadLocal<>();
    static volatile boolean stop;

    static void stayTheSame(int number) {
        Thread self = Thread.currentThread();
        Object[] from = {self, null}, to = new Object[2];
        LOCAL.set(number);
        for (int i = 0; i < 300; i++) {
            System.arraycopy(from, 0, to, 0, 1 + (i & 1));
            Thread.yield();
            System.arraycopy(to, 0, from, 0, 1 + (i & 1));
            Check.that(Thread.currentThread() == from[0] && self.isVirtual(), "the current thread");
            Check.equal(2 * number, NUMBER.get() + LOCAL.get());
        }
    }

    static void identity() throws Exception {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<?>> results = new ArrayList<>();
            for (int i = 0; i < 100; i++) {
                int number = i;
                results.add(executor.submit(() -> ScopedValue.where(NUMBER, number).run(() -> stayTheSame(number))));
            }
            for (Future<?> result : results) result.get();
        }
    }

    /** After an overflow the library finds the bindings on the stack. */
    static void bindUntilOverflow(int number) {
        try {
            ScopedValue.where(NUMBER, number + 1).run(() -> bindUntilOverflow(number + 1));
        } catch (StackOverflowError overflow) {
            Check.equal(number, NUMBER.get().intValue());
        }
    }

    static List<String> names(StackTraceElement[] trace) {
        return Arrays.stream(trace).map(StackTraceElement::getMethodName).toList();
    }

    static void checkOwnTrace() {
        List<String> walked = StackWalker.getInstance().walk(all -> all.map(it -> it.getMethodName()).toList());
        Check.equal(names(new Throwable().getStackTrace()), walked);
        Check.equal("checkOwnTrace", walked.get(0));
        Check.equal("run", walked.getLast());
        Check.that(!walked.contains("runContinuation"), "the carrier's frames are left out");
    }

    static void parkThenSpin(CountDownLatch spinning) {
        while (!Thread.interrupted()) LockSupport.park();
        spinning.countDown();
        while (!stop) Thread.onSpinWait();
    }

    static void tracesOfOthers() throws Exception {
        CountDownLatch spinning = new CountDownLatch(1);
        Thread thread = Thread.startVirtualThread(() -> parkThenSpin(spinning));
        while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        Check.that(names(thread.getStackTrace()).containsAll(List.of("park", "parkThenSpin")), "a parked thread's trace");
        thread.interrupt();
        spinning.await();
        List<String> mounted = names(thread.getStackTrace());
        Check.that(mounted.contains("parkThenSpin") && !mounted.contains("runContinuation"), "a mounted thread's trace");
        List<List<String>> platform = Thread.getAllStackTraces().values().stream().map(VirtualThreads::names).toList();
        Check.that(platform.stream().anyMatch(trace -> trace.contains("runContinuation")), "its carrier's trace");
        Check.that(platform.stream().noneMatch(trace -> trace.contains("parkThenSpin")), "only its carrier's");
        stop = true;
        thread.join();
        Check.equal(0, thread.getStackTrace().length);
    }

    static class Sleeper {
        static {
            LockSupport.parkNanos(1_000_000);
            Thread.yield();
        }
    }

    public static void main(String[] args) throws Exception {
        identity();
        tracesOfOthers();
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            executor.submit(VirtualThreads::checkOwnTrace).get();
            executor.submit(() -> ScopedValue.where(NUMBER, 0).run(() -> bindUntilOverflow(0))).get();
            Check.equal(Sleeper.class, executor.submit(Sleeper::new).get().getClass());
        }
    }
}
