// since: 21
// flags: --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED -Xmx32m -XX:CollectEvery=20 -XX:+VerifyAfterGC
// flags: --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED -Xmx32m -XX:DeoptimizeEvery=97 -XX:-UseCompressedOops
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** Frames of every depth and size are frozen, moved by collections, and thawed in batches. */
public class Continuations {
    static final ContinuationScope OUTER = new ContinuationScope("outer"), INNER = new ContinuationScope("inner");
    static volatile Object garbage;

    /** Computes a sum that depends on every frame, and yields here and there if asked to. */
    static class Wanderer {
        final Random random;
        final boolean yields;
        int fuel = 3000;

        Wanderer(long seed, boolean yields) {
            this.random = new Random(seed);
            this.yields = yields;
        }

        void pause() {
            if (random.nextInt(4) == 0 && yields) Continuation.yield(OUTER);
        }

        long narrow(int depth) {
            String name = "frame" + depth;
            long sum = depth;
            pause();
            while (--fuel > 0 && depth < 300 && random.nextInt(100) < (sum == depth ? 97 : 30)) {
                try {
                    sum += random.nextInt(8) == 0 ? (long) wide(depth + 1, name, 0.5, sum) : narrow(depth + 1);
                } catch (IllegalStateException thrown) {
                    sum += thrown.getMessage().length();
                    if (random.nextInt(10) > 0 && depth > 0) throw thrown;
                }
                pause();
            }
            if (random.nextInt(200) == 0 && depth > 0) throw new IllegalStateException(name);
            return sum * 31 + name.hashCode() + 1;
        }

        double wide(int depth, String name, double half, long seed) {
            long a = seed * 3, b = a ^ 5, c = b * 7, d = c - 11, e = d * 13, f = e ^ 17, g = f + 19, h = g * 23;
            int[] p = {depth}, q = {depth + 1};
            Object r = name + 1, s = name + 2, t = name + 3, u = null, v = name + 4;
            long result = narrow(depth);
            pause();
            long mixed = result + a + b + c + d + e + f + g + h + p[0] + q[0] + Arrays.asList(r, s, t, u, v).hashCode();
            return (int) mixed * half;
        }
    }

    static void wandering() {
        for (int seed = 0; seed < 12; seed++) {
            Wanderer wanderer = new Wanderer(seed, true);
            long[] result = new long[1];
            Continuation continuation = new Continuation(OUTER, () -> result[0] = wanderer.narrow(0));
            for (int runs = 0; !continuation.isDone(); runs++) {
                garbage = new byte[2000];
                // The carrier's own locks change where the continuation's part of the lock stack starts.
                if (runs % 3 == 0) synchronized (wanderer) { continuation.run(); }
                else continuation.run();
            }
            Check.equal(new Wanderer(seed, false).narrow(0), result[0]);
        }
    }

    static int descend(int depth, Runnable bottom) {
        if (depth == 0) bottom.run();
        return depth == 0 ? 0 : descend(depth - 1, bottom) + 1;
    }

    static long count(StackTraceElement[] trace) {
        return Arrays.stream(trace).filter(frame -> frame.getMethodName().equals("descend")).count();
    }

    static void tracesSeeFrozenFrames() {
        Continuation continuation = new Continuation(OUTER, () -> Check.equal(500, descend(500, () -> {
            Continuation.yield(OUTER);
            Check.equal(501, count(new Throwable().getStackTrace()));
            Continuation.yield(OUTER);
        })));
        for (int i = 0; i < 2; i++) {
            continuation.run();
            Check.equal(501, count(continuation.getStackTrace()));
        }
        continuation.run();
        Check.that(continuation.isDone(), "it has ended");
    }

    static void nesting() {
        List<String> events = new ArrayList<>();
        Continuation inner = new Continuation(INNER, () -> descend(100, () -> {
            Continuation.yield(OUTER);
            events.add("inner");
            Continuation.yield(INNER);
            throw new ArithmeticException();
        }));
        Continuation outer = new Continuation(OUTER, () -> descend(100, () -> {
            inner.run();
            events.add("outer");
            inner.run();
        }));
        outer.run();
        events.add("main");
        Check.equal(202, count(outer.getStackTrace()));
        Check.raises(ArithmeticException.class, outer::run);
        Check.equal(List.of("main", "inner", "outer"), events);
        Check.that(inner.isDone() && outer.isDone(), "both have ended");
    }

    static void expectPinned(String reason) {
        Check.that(Continuation.isPinned(OUTER), "it says that it is pinned");
        Check.equal("Pinned: " + reason, Check.raises(IllegalStateException.class, () -> Continuation.yield(OUTER)).getMessage());
    }

    static class Initializer {
        static {
            expectPinned("NATIVE");
        }
    }

    static void pinning() {
        Continuation continuation = new Continuation(OUTER, () -> {
            new Initializer();
            synchronized (OUTER) {
                expectPinned("MONITOR");
            }
            Continuation.pin();
            expectPinned("CRITICAL_SECTION");
            Continuation.unpin();
            Check.raises(IllegalStateException.class, Continuation::unpin);
            Check.that(!Continuation.isPinned(OUTER), "it is free again");
        });
        continuation.run();
        Check.that(continuation.isDone(), "it never yielded");
    }

    static void tooDeepForItsNextThread() throws InterruptedException {
        Continuation continuation = new Continuation(OUTER, () -> descend(50_000, () -> Continuation.yield(OUTER)));
        for (long stack : new long[] {16 << 20, 100 << 10, 16 << 20}) {
            boolean[] overflowed = new boolean[1];
            Thread thread = new Thread(null, continuation::run, "runner", stack);
            thread.setUncaughtExceptionHandler((it, thrown) -> overflowed[0] = thrown instanceof StackOverflowError);
            thread.start();
            thread.join();
            Check.equal(stack < 1 << 20, overflowed[0]);
        }
        Check.that(continuation.isDone(), "it survived the overflow");
    }

    public static void main(String[] args) throws Exception {
        wandering();
        tracesSeeFrozenFrames();
        nesting();
        pinning();
        tooDeepForItsNextThread();
    }
}
