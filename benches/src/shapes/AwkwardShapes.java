package shapes;

import static harness.Checksum.mix;

import harness.Report;
import harness.Size;

/**
 * Times System.gc() on graphs that are hard to share between workers: a list of ten million nodes,
 * or one array of a hundred million references.
 */
public final class AwkwardShapes {
    private static final class Node {
        final Node next;
        final int id;

        Node(Node next, int id) {
            this.next = next;
            this.id = id;
        }
    }

    public static void main(String[] args) {
        Size size = new Size(args);
        boolean wide = args[1].equals("array");
        int nodes = size.live(wide ? 1_000_000 : 10_000_000);
        Node[] roots = new Node[wide ? 100 * nodes : 1];
        for (int id = 0; id < nodes; id++) {
            roots[wide ? id : 0] = new Node(wide ? null : roots[0], id);
        }
        for (int i = nodes; i < roots.length; i++) {
            roots[i] = roots[i - nodes];
        }

        Report.beginMeasuring();
        long best = Long.MAX_VALUE;
        for (int i = 0; i < Math.max(3, size.work(3)); i++) {
            long start = System.nanoTime();
            System.gc();
            best = Math.min(best, System.nanoTime() - start);
        }
        Report.endMeasuring();
        Report.millis("full_gc", best);

        long sum = 0;
        for (Node root : roots) {
            for (Node node = root; node != null; node = node.next) {
                sum = mix(sum, node.id);
            }
        }
        Report.checksum(sum);
    }
}
