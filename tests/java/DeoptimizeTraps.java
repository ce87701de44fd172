// flags: -Xbatch -XX:CompileThreshold=20
// flags: -Xbatch -XX:CompileThreshold=20 -XX:DeoptimizeEvery=37
// modes: -Xmixed

/** Optimised code meets what its profile never saw, and the interpreter takes over with the same values. */
public class DeoptimizeTraps {
    static final int WARM = 3000;
    static Object escaped;

    static final class Node {
        byte small;
        char letter;
        long wide;
        double real;
        Node next;
    }

    static String everyType(int i, long l, float f, double d, String s, boolean rare) {
        long sum = l + i;
        double product = d * f;
        // The operand stack is not empty at the branch.
        return String.valueOf(sum + (rare ? (long) product + s.length() : 1));
    }

    static long inner(long a, boolean rare) {
        return rare ? a * 3 : a;
    }

    static double outer(double d, long a, boolean rare) {
        return d + (a + inner(a + 1, rare));
    }

    static long virtualCycle(int i, boolean rare) {
        Node a = new Node(), b = new Node();
        int[] pair = {i, -i};
        a.small = (byte) i;
        a.letter = (char) -i;
        b.wide = i * 0x1_0000_0001L;
        b.real = i / 2.0;
        a.next = b;
        b.next = a;
        if (rare) escaped = new Object[] {a, pair};
        return a.next.wide + pair[1];
    }

    static boolean elidedLock(boolean rare) {
        Object lock = new Object();
        boolean held = true;
        synchronized (lock) {
            synchronized (lock) {
                if (rare) escaped = lock;
            }
            if (rare) held = Thread.holdsLock(escaped);
        }
        return held;
    }

    static synchronized int heldLocks(Object lock, int[] values, int index) {
        synchronized (lock) {
            return values[index];
        }
    }

    static void boxes(int value, boolean rare) {
        Integer integer = value;
        Long wide = (long) value;
        if (rare) escaped = new Object[] {integer, wide};
    }

    static int caught(Object text, int divisor) {
        int step = 1;
        try {
            step = ((String) text).length();
            return 100 / divisor;
        } catch (NullPointerException | ClassCastException | ArithmeticException e) {
            return -step;
        }
    }

    public static void main(String[] args) {
        Object lock = new Object();
        int[] values = {5};
        for (int i = 0; i < WARM; i++) {
            everyType(i, i, i, i, "s", false);
            outer(i, i, false);
            virtualCycle(i, false);
            elidedLock(false);
            heldLocks(lock, values, 0);
            boxes(i, false);
            caught("abc", 5);
        }
        // Often enough for the code to be thrown away and compiled again.
        for (int i = 0; i < WARM; i++) {
            Check.equal("8589934603", everyType(1, 1L << 33, 2f, 3.5, "abc", true));
            Check.equal(0.5 + (1L << 40) * 4 + 3, outer(0.5, 1L << 40, true));

            Check.equal(-3 * 0x1_0000_0001L + 3, virtualCycle(-3, true));
            Node a = (Node) ((Object[]) escaped)[0];
            Check.that(a.next.next == a && a.small == -3 && a.letter == 3 && a.next.real == -1.5, "rebuilt objects");
            Check.equal(new int[] {-3, 3}, ((Object[]) escaped)[1]);

            Check.that(elidedLock(true) && !Thread.holdsLock(escaped), "an elided lock is taken, then released");

            boxes(-7, true);
            Object[] both = (Object[]) escaped;
            Check.that(both[0] == Integer.valueOf(-7) && both[1] == Long.valueOf(-7), "small boxes are shared");

            if (i % 20 == 0) {
                Check.raises(ArrayIndexOutOfBoundsException.class, () -> heldLocks(lock, values, 1));
                Check.that(!Thread.holdsLock(lock) && !Thread.holdsLock(DeoptimizeTraps.class), "locks are released");
                Check.equal(new int[] {-1, -1, -3}, new int[] {caught(null, 1), caught(lock, 1), caught("abc", 0)});
            }
        }
    }
}
