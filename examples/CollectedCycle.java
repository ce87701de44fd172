// output: collected: true

import java.lang.ref.WeakReference;

/** The collector traces from the roots and counts no references, so a cycle is garbage like any other. */
public class CollectedCycle {
    CollectedCycle other;

    static WeakReference<CollectedCycle> makeCycle() {
        CollectedCycle one = new CollectedCycle();
        one.other = new CollectedCycle();
        one.other.other = one;
        return new WeakReference<>(one);
    }

    public static void main(String[] args) {
        WeakReference<CollectedCycle> cycle = makeCycle();
        System.gc();
        System.out.println("collected: " + (cycle.get() == null));
    }
}
