// flags: -Xlog:safepoint -Xms256m -Xmn128m
// modes: -Xint -Xmixed
// absent: Safepoint "
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** A producer locks fresh objects of many classes, and a consumer locks and hashes them, with no safepoint. */
public class BiasHandoff {
    static final int OBJECTS = 20_000;

    public static void main(String[] args) throws InterruptedException {
        BlockingQueue<Object> queue = new ArrayBlockingQueue<>(500);
        new Thread(() -> {
            for (int i = 0; i < OBJECTS; i++) {
                // Each number of dimensions is a class.
                Object fresh = java.lang.reflect.Array.newInstance(int.class, new int[1 + i % 50]);
                synchronized (fresh) {
                    while (!queue.offer(fresh)) Thread.yield();
                }
            }
        }).start();
        for (int i = 0; i < OBJECTS; i++) {
            Object taken = queue.take();
            int hash;
            synchronized (taken) {
                hash = taken.hashCode();
            }
            Check.equal(hash, taken.hashCode());
        }
    }
}
