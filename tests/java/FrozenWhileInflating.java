// since: 25
// modes: -Xmixed
// flags: -Xmx16m -Xbatch -XX:CompileThreshold=20

/**
 * A virtual thread leaves its carrier with new locks, and collections come while those are inflated. Its frames must
 * still keep their code, which a debug build checks as it thaws them.
 */
public class FrozenWhileInflating {
    /** Enough that most freezes deflate monitors, which lets a pause in. */
    static final int LOCKS = 400;

    static int yieldHolding(int locks) {
        if (locks == 0) {
            Thread.yield();
            return 0;
        }
        synchronized (last = new Object()) {
            return yieldHolding(locks - 1) + 1;
        }
    }

    static volatile Object last;
    static volatile int total;

    public static void main(String[] args) throws Exception {
        Thread thread = Thread.startVirtualThread(() -> {
            for (int i = 0; i < 1000; i++) total += yieldHolding(LOCKS);
        });
        while (!thread.join(java.time.Duration.ofNanos(200_000))) System.gc();
        Check.equal(1000 * LOCKS, total);
    }
}
