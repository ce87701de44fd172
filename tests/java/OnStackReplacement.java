// flags: -Xbatch -XX:-CacheCompiledCode -XX:CompileThreshold=100 -XX:+PrintCompilation
// modes: -Xmixed
// output: %  b  3       OnStackReplacement::nested @
// output: %  b  4       OnStackReplacement::nested @
// output: %s!b  4       OnStackReplacement::locked @

/** A method that is called once moves to each tier in the middle of its loops, with its locals and its locks. */
public class OnStackReplacement {
    static long nested(int rows, int columns, String label) {
        long sum = 0;
        double half = 0;
        for (int row = 0; row < rows; row++) {
            for (int column = 0; column < columns; column++) {
                sum += row;
                half += 0.5;
            }
        }
        return sum + (long) half + label.length();
    }

    static synchronized int locked(Object lock, int turns) {
        int odd = 0;
        synchronized (lock) {
            for (int i = 0; i < turns; i++) odd += i & 1;
            Check.that(Thread.holdsLock(lock) && Thread.holdsLock(OnStackReplacement.class), "both locks are held");
        }
        return odd;
    }

    static int endsByThrowing(int[] values) {
        int i = 0;
        try {
            while (true) values[i] = i++;
        } catch (ArrayIndexOutOfBoundsException e) {
            return i;
        }
    }

    public static void main(String[] args) {
        Check.equal(500L * 999 * 1000 / 2 + 250_000 + 3, nested(1000, 500, "abc"));
        Object lock = new Object();
        Check.equal(250_000, locked(lock, 500_000));
        Check.that(!Thread.holdsLock(lock) && !Thread.holdsLock(OnStackReplacement.class), "both locks are released");
        Check.equal(300_001, endsByThrowing(new int[300_000]));
    }
}
