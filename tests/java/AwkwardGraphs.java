// collectors: all
// modes: -Xmixed
// flags: -Xmx400m -XX:ParallelGCThreads=8 -XX:-UseDynamicNumberOfGCThreads

/** A very long list and a very wide array, which leave workers nothing or everything to share. */
public class AwkwardGraphs {
    record Node(Node next, int id) {}

    public static void main(String[] args) {
        int length = 3_000_000;
        Node list = null;
        for (int id = 0; id < length; id++) list = new Node(list, id);
        Node[] wide = new Node[10 * length];
        int index = 0;
        for (Node node = list; node != null; node = node.next) {
            for (int copy = 0; copy < 10; copy++) wide[index++] = node;
        }
        System.gc();
        for (Node node = list; node != null; node = node.next) {
            Check.that(node.id == --length && wide[wide.length - 1 - 10 * length] == node, "the graph is whole");
        }
        Check.equal(0, length);
    }
}
