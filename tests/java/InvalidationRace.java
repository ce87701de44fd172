// flags: -XX:CompileThreshold=10 -XX:ReservedCodeCacheSize=1m -Xmx32m
// modes: -Xmixed
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.ArrayList;
import java.util.List;

/** Threads run, compile and collect while classes come and go and a call site changes: none sees an old answer. */
public class InvalidationRace {
    static final int ROUNDS = 60;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle ROUND = SITE.dynamicInvoker();

    public abstract static class Source {
        public abstract int[] read();
    }

    /** Each round defines a new copy, and the last one is unloaded. */
    public static class Version extends Source {
        static int round;

        public Version(int round) { Version.round = round; }

        @Override public int[] read() { return new int[] {round}; }
    }

    static volatile int published;
    static volatile Source source;

    static void check() throws Throwable {
        int least = published;
        Source current = source;
        Object lock = new Object();
        synchronized (lock) {
            Check.that((int) ROUND.invokeExact() >= least, "the call site's new target");
            Check.that(current == null || current.read()[0] >= least, "the new class's method");
        }
    }

    public static void main(String[] args) throws Throwable {
        byte[] bytes = Isolated.classFile("InvalidationRace$Version");
        List<Thread> readers = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            readers.add(Threads.start(() -> {
                for (int turn = 1; published < ROUNDS; turn++) {
                    check();
                    if (turn % 2000 == 0) Thread.sleep(1);
                }
            }));
        }
        for (int round = 1; round <= ROUNDS; round++) {
            source = (Source) Isolated.define(bytes).getConstructor(int.class).newInstance(round);
            if (round % 8 == 0) SITE.setTarget(MethodHandles.constant(int.class, round + 8));
            else if (round == 1) SITE.setTarget(MethodHandles.constant(int.class, 8));
            published = round;
            Thread.sleep(2);
            if (round % 5 == 0) {
                source = null;
                System.gc();
            }
        }
        for (Thread reader : readers) reader.join();
    }
}
