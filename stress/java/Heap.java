import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Builds, rewires and checks a shared graph of self-describing objects. */
public final class Heap extends Torture {
    /** An edge always leads to a lower level, which bounds what the roots keep alive. */
    private static final class Node {
        final int level;
        final long stamp;
        final long[] payload;
        final Node[] edges;
        volatile Node shortcut;

        Node(int level, long stamp, int words) {
            this.level = level;
            this.stamp = stamp;
            payload = new long[words];
            for (int i = 0; i < words; i++) payload[i] = stamp + i;
            edges = new Node[level == 0 ? 0 : 2];
        }

        void verify() {
            for (int i = 0; i < payload.length; i++) check(payload[i] == stamp + i, "the payload is intact");
            for (Node edge : edges) verifyEdge(edge);
            verifyEdge(shortcut);
        }

        private void verifyEdge(Node edge) {
            if (edge == null) return;
            check(edge.level == level - 1, "the edge leads one level down");
            edge.verify();
        }
    }

    private static final int TOP = 3;

    private final AtomicReferenceArray<Node> roots = new AtomicReferenceArray<>(1000);
    private volatile Node[] large = new Node[0];

    private static Node build(int level, SplittableRandom random) {
        Node node = new Node(level, random.nextLong(), random.nextInt(random.nextInt(50) == 0 ? 300 : 8));
        for (int i = 0; i < node.edges.length; i++) node.edges[i] = build(level - 1, random);
        return node;
    }

    private Node pick(int level, SplittableRandom random) {
        Node node = roots.get(random.nextInt(roots.length()));
        while (node != null && node.level > level) node = node.edges[random.nextInt(2)];
        return node == null ? build(level, random) : node;
    }

    @Override
    void step(SplittableRandom random) {
        int level = 1 + random.nextInt(TOP);
        Node node = pick(level, random);
        switch (random.nextInt(8)) {
            case 0, 1 -> roots.set(random.nextInt(roots.length()), build(TOP, random));
            case 2 -> node.edges[random.nextInt(2)] = build(level - 1, random);
            case 3 -> {
                // For a while only this frame holds the subgraph, which a concurrent marker must not lose.
                Node moved = node.edges[0];
                node.edges[0] = null;
                Node home = pick(level, random);
                home.shortcut = moved;
            }
            case 4 -> System.arraycopy(pick(level, random).edges.clone(), 0, node.edges, 0, 2);
            case 5 -> touchLarge(random);
            default -> node.verify();
        }
    }

    private void touchLarge(SplittableRandom random) {
        if (random.nextInt(50_000) == 0) System.gc();
        if (random.nextInt(500) == 0) large = new Node[random.nextInt(200_000)];
        Node[] array = large;
        if (array.length == 0) return;
        int index = random.nextInt(array.length) & -64;
        if (array[index] != null) array[index].verify();
        array[index] = build(1, random);
    }

    @Override
    void verify() {
        System.gc();
        for (int i = 0; i < roots.length(); i++) {
            if (roots.get(i) != null) roots.get(i).verify();
        }
    }

    public static void main(String[] args) throws Exception {
        new Heap().run(args);
    }
}
