package growth;

import harness.Report;
import harness.Size;
import harness.Source;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.function.IntUnaryOperator;

/** Work in proportion to the size along one dimension, so that costs at sizes 1 and 10 can be compared. Arguments: SIZE NAME. */
public final class Dimensions {
    private static long heap(int entries) {
        Map<Integer, long[]> map = new HashMap<>();
        for (int i = 0; i < 4 * entries; i++) {
            map.put(i * 31 % entries, new long[8]);
        }
        System.gc();
        return map.size();
    }

    private static long threads(int count) throws Exception {
        CountDownLatch end = new CountDownLatch(1);
        List<FutureTask<Long>> tasks = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            tasks.add(new FutureTask<>(() -> {
                end.await();
                return 1L;
            }));
            new Thread(tasks.get(i)).start();
        }
        for (int i = 0; i < 10; i++) {
            System.gc();
        }
        end.countDown();
        long sum = 0;
        for (FutureTask<Long> task : tasks) {
            sum += task.get();
        }
        return sum;
    }

    /** Keeps so many classes, whose one method each loops so often. */
    private static long classes(byte[] bytes, int count, int iterations) throws Exception {
        List<IntUnaryOperator> kept = new ArrayList<>();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            kept.add((IntUnaryOperator) Source.instantiate(bytes));
            for (int call = 0; call < iterations; call++) {
                sum += kept.get(i).applyAsInt(iterations);
            }
        }
        System.gc();
        return sum + kept.size();
    }

    private static long descend(int depth) {
        int[] local = new int[] {depth};
        if (depth == 0) {
            System.gc();
            return new Throwable().getStackTrace().length > 0 ? 1 : 0;
        }
        return descend(depth - 1) + local[0];
    }

    private static long stack(int depth) throws Exception {
        FutureTask<Long> task = new FutureTask<>(() -> descend(depth) + descend(depth) + descend(depth));
        new Thread(null, task, "deep", 200L * depth + (1 << 20)).start();
        return task.get();
    }

    public static void main(String[] args) throws Exception {
        Size size = new Size(args);
        String name = args[1];
        byte[] bytes = name.equals("classes") || name.equals("methods") ? Source.compile("implements java.util.function.IntUnaryOperator {"
                + "public int applyAsInt(int n) { int x = 1; while (n-- > 0) x = x * 31 + (x >>> 7); return x; } }") : null;
        long start = System.nanoTime();
        long sum;
        switch (name) {
            case "heap": sum = heap(size.work(1_000_000)); break;
            case "threads": sum = threads(size.work(500)); break;
            case "classes": sum = classes(bytes, size.work(5000), 1); break;
            case "methods": sum = classes(bytes, size.work(1000), 400); break;
            case "stack": sum = stack(size.work(200_000)); break;
            default: throw new IllegalArgumentException(name);
        }
        Report.millis("time", System.nanoTime() - start);
        Report.checksum(sum);
    }
}
