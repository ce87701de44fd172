// since: 21
// modes: -Xint -Xmixed
// flags: -Xmx32m -Xmn2m -XX:CollectEvery=3

/** A stack trace thaws a thread's outer frames just while that thread waits for room to freeze its inner ones. */
public class TracedWhileFreezing {
    static volatile Thread recent;

    /** Each yield needs a larger chunk than the last. */
    static int climb(int depth) {
        recent = Thread.currentThread();
        if (depth % 20 == 0) Thread.yield();
        return depth == 400 ? 0 : climb(depth + 1) + 1;
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 100; round++) {
            int[] results = new int[4];
            Thread[] threads = new Thread[results.length];
            java.util.Arrays.setAll(threads, i -> Thread.startVirtualThread(() -> results[i] = climb(0)));
            for (Thread thread : threads) {
                while (thread.isAlive()) (recent == null ? thread : recent).getStackTrace();
            }
            Check.equal(new int[] {400, 400, 400, 400}, results);
        }
    }
}
