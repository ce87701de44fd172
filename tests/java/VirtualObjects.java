// modes: -Xmixed -Xcomp
// flags: -Xbatch -XX:CompileThreshold=50
// flags: -Xbatch -XX:CompileThreshold=50 -XX:DeoptimizeEvery=97

/** Objects that tier 2 does not allocate must be all there when a rare path or a deoptimisation needs them. */
public class VirtualObjects {
    static final int ROUNDS = 30_000;

    static final class Node {
        byte small;
        long wide;
        double real;
        Node next;
        Object payload;
    }

    static Object escaped;

    static long cycle(int i, boolean rare) {
        Node a = new Node();
        Node b = new Node();
        a.next = b;
        b.next = a;
        a.small = (byte) i;
        b.wide = (long) i << 33;
        b.real = i / 2.0;
        a.payload = new int[] {i, i + 1};
        if (rare) {
            escaped = a;
        }
        return a.next.next.small + a.next.wide + ((int[]) a.payload)[1];
    }

    static int locked(int i, boolean rare) {
        Node node = new Node();
        synchronized (node) {
            synchronized (node) {
                node.wide = i;
                if (rare) {
                    Check.that(Thread.holdsLock(node), "an elided lock is taken on deoptimisation");
                    escaped = node;
                }
            }
        }
        return (int) node.wide;
    }

    static long sometimes(int i) {
        Node node = new Node();
        node.wide = i;
        if (i % 16 == 0) {
            escaped = node;
            ((Node) escaped).wide++;
            return node.wide;
        }
        return node.wide;
    }

    static long carried(int count, int stop) {
        Node sum = new Node();
        for (int i = 0; i < count; i++) {
            sum.wide += i;
            sum.small++;
            if (i == stop) {
                escaped = sum;
            }
        }
        return sum.wide + sum.small;
    }

    static long successive(int count, int stop) {
        Node current = new Node();
        current.small = 1;
        Node first = stop == 0 ? current : null;
        for (int i = 0; i < count; i++) {
            Node next = new Node();
            next.wide = current.wide + i + current.small;
            if (i == stop) {
                next.next = current;
                escaped = next;
            }
            current = next;
        }
        return current == first ? -1 : current.wide;
    }

    static long linked(int count) {
        Node list = new Node();
        for (int i = 1; i <= count; i++) {
            Node head = new Node();
            head.wide = i;
            head.next = list;
            list = head;
        }
        return list.wide * 100 + list.next.wide * 10 + list.next.next.wide;
    }

    static long either(int i, boolean aliases) {
        Node a = new Node();
        a.wide = 5;
        Node chosen = i % 2 == 0 ? a : new Node();
        chosen.wide += i;
        Node other = i % 3 == 0 ? new Node() : new Node();
        other.wide = chosen.wide;
        return aliases ? a.wide : other.wide;
    }

    static int boxed(int i, boolean rare) {
        Integer box = i;
        if (rare) {
            escaped = box;
        }
        return box + 1;
    }

    public static void main(String[] args) {
        for (int i = 0; i < ROUNDS; i++) {
            Check.equal((byte) i + ((long) i << 33) + i + 1, cycle(i, false));
            Check.equal(i, locked(i, false));
            Check.equal(i + (i % 16 == 0 ? 1L : 0L), sometimes(i));
            Check.equal(55L, carried(10, -1));
            Check.equal(46L, successive(10, -1));
            Check.equal(543L, linked(5));
            Check.equal(i % 2 == 0 ? 5L + i : i % 4 == 1 ? 5 : i, either(i, i % 4 < 2));
            Check.equal(i % 300 + 1, boxed(i % 300, false));
        }
        cycle(200, true);
        Node a = (Node) escaped;
        Check.that(a.next.next == a, "a cycle is rebuilt");
        Check.equal(-56 + (200L << 33) + 100.0 + 200, a.small + a.next.wide + a.next.real + ((int[]) a.payload)[0]);
        Check.equal(7, locked(7, true));
        Check.that(!Thread.holdsLock(escaped), "the lock is released");
        Check.equal(55L, carried(10, 4));
        Check.equal(45L, ((Node) escaped).wide);
        Check.equal(46L, successive(10, 3));
        Check.equal(7 * 10 + 4, ((Node) escaped).wide * 10 + ((Node) escaped).next.wide);
        boxed(5, true);
        Check.that(escaped == Integer.valueOf(5), "a small box comes from the cache");
    }
}
