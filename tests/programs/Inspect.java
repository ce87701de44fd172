import com.sun.management.ThreadMXBean;
import io.netty.util.internal.PlatformDependent;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.function.Supplier;
import org.apache.lucene.util.RamUsageEstimator;
import org.apache.spark.util.SizeEstimator;

/** Libraries that inspect the VM learn the truth, or overestimate an object by at most a word. */
public class Inspect {
    static class Cell {
        int first, second;
    }

    static class Link {
        long value;
        Object next;
    }

    static Object kept;

    static long allocatedBy(Supplier<Object> maker) {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        kept = maker.get();
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 10_000; i++) kept = maker.get();
        return (threads.getCurrentThreadAllocatedBytes() - before + 5_000) / 10_000;
    }

    public static void main(String[] args) {
        System.out.println(List.of(PlatformDependent.hasUnsafe(), PlatformDependent.isUnaligned(), PlatformDependent.addressSize(),
                PlatformDependent.byteArrayBaseOffset(), PlatformDependent.maxDirectMemory() == Runtime.getRuntime().maxMemory()));
        System.out.println(RamUsageEstimator.COMPRESSED_REFS_ENABLED + " " + RamUsageEstimator.NUM_BYTES_OBJECT_ALIGNMENT);
        for (Supplier<Object> maker : List.<Supplier<Object>>of(Object::new, Cell::new, Link::new, () -> new byte[9], () -> new Object[7])) {
            long size = allocatedBy(maker);
            for (long estimate : new long[] {RamUsageEstimator.shallowSizeOf(kept), SizeEstimator.estimate(kept)}) {
                System.out.println(estimate >= size && estimate <= size + 8 ? "close" : estimate + " for " + size);
            }
        }
    }
}
