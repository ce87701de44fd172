// collectors: -XX:+UseSerialGC -XX:+UseG1GC
// modes: -Xmixed
// flags: -XX:MaxRAM=256m --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Semaphore;
import jdk.internal.misc.Unsafe;

/** Whatever fills a process that has a limit, it gets most of the memory, and then an error while still under it. */
public class ProcessLimit {
    static final int LIMIT = 256;
    static final Unsafe UNSAFE = Unsafe.getUnsafe();

    static long statusMegabytes(String key) throws Exception {
        String line = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(l -> l.startsWith(key)).findAny().get();
        return Long.parseLong(line.replaceAll("\\D", "")) >> 10;
    }

    /** Returns the megabytes that fitted. */
    static long fillHeap(int length) {
        List<byte[]> arrays = new ArrayList<>();
        try {
            while (true) {
                arrays.add(new byte[length]);
                Arrays.fill(arrays.get(arrays.size() - 1), (byte) 1);
            }
        } catch (OutOfMemoryError full) {
            return (long) arrays.size() * length >> 20;
        }
    }

    /** Gets hot, so that the limit is tested in compiled code too. */
    static long allocate(long bytes) {
        return UNSAFE.allocateMemory(bytes);
    }

    static long takeNative() {
        long block = allocate(1 << 20);
        UNSAFE.setMemory(block, 1 << 20, (byte) 1);
        return block;
    }

    static void descend(int depth, Semaphore arrived, Semaphore leave) {
        if (depth > 0) {
            descend(depth - 1, arrived, leave);
        } else {
            arrived.release();
            leave.acquireUninterruptibly();
        }
    }

    public static void main(String[] args) throws Exception {
        Check.equal(120, new byte[120][1000 << 10].length);
        Check.that(fillHeap(136 << 20) == 136, "dead arrays leave their room to a bigger one");
        Check.that(fillHeap(4000) > LIMIT / 2, "small arrays fill half the limit");
        Check.that(fillHeap((512 << 10) + 64) > LIMIT / 2, "so do arrays that leave their regions half empty");

        for (int i = 0; i < 1_000_000; i++) UNSAFE.freeMemory(allocate(16));
        Check.raises(OutOfMemoryError.class, () -> allocate(4L * LIMIT << 20));

        for (int i = 0; i < 120; i++) takeNative();
        long beside = fillHeap(4000);
        Check.that(beside > 60 && beside < LIMIT - 120, "the heap takes what native memory leaves: " + beside);

        Semaphore arrived = new Semaphore(0);
        Semaphore leave = new Semaphore(0);
        int[] threads = {0};
        Check.raises(OutOfMemoryError.class, () -> {
            for (; ; threads[0]++) {
                new Thread(() -> descend(8000, arrived, leave)).start();
                arrived.acquire();
            }
        });
        Check.raises(OutOfMemoryError.class, () -> {
            for (int i = 0; i < LIMIT; i++) takeNative();
        });
        leave.release(threads[0]);
        long peak = statusMegabytes("VmHWM") - statusMegabytes("RssFile");
        Check.that(peak > LIMIT * 3 / 4 && peak < LIMIT, "the peak was " + peak + " MB");
    }
}
