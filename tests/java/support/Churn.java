/** Allocates as many megabytes as the first argument says, and keeps the latest few, as the second says. */
final class Churn {
    public static void main(String[] args) {
        byte[][] latest = new byte[Integer.parseInt(args[1]) << 10][];
        for (int i = 0; i < Integer.parseInt(args[0]) << 10; i++) latest[i % latest.length] = new byte[1000];
        System.gc();
        Runtime runtime = Runtime.getRuntime();
        System.out.printf("processors %d, heap %d MB%n", runtime.availableProcessors(), runtime.maxMemory() >> 20);
        java.lang.ref.Reference.reachabilityFence(latest);
    }
}
