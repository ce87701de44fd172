// flags: -Xss256k
import java.util.concurrent.locks.ReentrantLock;

/** However little stack is left, an overflow leaves a lock either free or properly held. */
public class ReservedStack {
    static final ReentrantLock[] LOCKS = new ReentrantLock[300];
    static int next, overflows;

    static void descend() {
        try {
            descend();
        } catch (StackOverflowError bottom) {
            // The attempts start here, and get one frame more of room each.
        }
        try {
            if (next < LOCKS.length) LOCKS[next++].lock();
        } catch (StackOverflowError overflow) {
            overflows++;
        }
    }

    public static void main(String[] args) {
        new ReentrantLock().lock();
        java.util.Arrays.setAll(LOCKS, index -> new ReentrantLock());
        descend();
        for (ReentrantLock lock : LOCKS) Check.equal(lock.isLocked(), lock.isHeldByCurrentThread());
        Check.that(overflows < LOCKS.length, "some attempts had room");
    }
}
