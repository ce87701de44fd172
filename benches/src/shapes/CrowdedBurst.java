package shapes;

import static harness.Checksum.mix;

import harness.Report;
import harness.Size;

/** With 85% of a 1 GB heap live, whole edens survive during a burst of large arrays: the pauses of the failure paths. */
public final class CrowdedBurst {
    private static final class Node {
        final Node next;
        final long[] data;

        Node(Node next, long[] data) {
            this.next = next;
            this.data = data;
        }
    }

    private static final int NODES_PER_MEGABYTE = 4096;
    static Object latest;

    private static Node grow(Node list, int megabytes, boolean burst) {
        for (int i = 0; i < megabytes * NODES_PER_MEGABYTE; i++) {
            list = new Node(list, new long[28]);
            list.data[27] = i;
            if (burst && i % NODES_PER_MEGABYTE == 0) {
                latest = new byte[3 << 20];
            }
        }
        return list;
    }

    private static long sum(Node list, Node end) {
        long sum = 0;
        for (; list != end; list = list.next) {
            sum = mix(sum, list.data[27]);
        }
        return sum;
    }

    public static void main(String[] args) {
        Size size = new Size(args);
        Node old = grow(null, size.live(850), false);
        Report.beginMeasuring();
        long sum = 0;
        for (int round = 0; round < size.work(10); round++) {
            sum = mix(sum, sum(grow(old, size.live(60), true), old));
        }
        Report.endMeasuring();
        Report.checksum(mix(sum, sum(old, null)));
    }
}
