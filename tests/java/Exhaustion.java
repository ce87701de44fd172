// flags: -Xmx32m -Xss512k -XX:MaxDirectMemorySize=4m

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Running out of anything gives Java's error, and leaves the VM in working order. */
public class Exhaustion {
    static final Object LOCK = new Object();
    static Method self;

    static long plain(long a, double b) {
        return plain(a + 1, b) + a;
    }

    static void locked() {
        synchronized (LOCK) {
            locked();
        }
    }

    static void reflective() throws Throwable {
        try {
            self.invoke(null);
        } catch (InvocationTargetException wrapped) {
            throw wrapped.getCause();
        }
    }

    static class Bottomless {
        static long value = plain(0, 0);
    }

    /** Each frame retries once, so overflows happen at every height near the limit. */
    static int retrying(int[] budget) {
        try {
            return retrying(budget);
        } catch (StackOverflowError overflow) {
            if (budget[0]-- > 0) plain(0, 0);
            return 1;
        }
    }

    static void fillHeap(int size) {
        for (Object[] chain = null; ; ) {
            chain = new Object[] {chain, new byte[size]};
        }
    }

    public static void main(String[] args) throws Exception {
        self = Exhaustion.class.getDeclaredMethod("reflective");
        for (int round = 0; round < 3; round++) {
            Check.equal("plain", Check.raises(StackOverflowError.class, () -> plain(0, 0)).getStackTrace()[0].getMethodName());
            Check.raises(StackOverflowError.class, Exhaustion::locked);
            Check.that(!Thread.holdsLock(LOCK), "an overflow releases locks");
            Check.raises(StackOverflowError.class, Exhaustion::reflective);
            Check.equal(1, retrying(new int[] {100}));
        }
        Check.raises(StackOverflowError.class, () -> Check.equal(0, Bottomless.value));
        Check.raises(NoClassDefFoundError.class, () -> Check.equal(0, Bottomless.value));

        for (int size : new int[] {100, 10_000, 3_000_000}) {
            Check.raises(OutOfMemoryError.class, () -> fillHeap(size));
        }
        Check.equal("Java heap space", Check.raises(OutOfMemoryError.class, () -> fillHeap(1 << 30)).getMessage());
        Check.equal("Requested array size exceeds VM limit",
                Check.raises(OutOfMemoryError.class, () -> fillHeap(Integer.MAX_VALUE)).getMessage());

        Check.raises(OutOfMemoryError.class, () -> {
            for (List<ByteBuffer> all = new ArrayList<>(); ; ) all.add(ByteBuffer.allocateDirect(1 << 20));
        });
        Check.equal(1 << 20, ByteBuffer.allocateDirect(1 << 20).capacity());

        Check.raises(OutOfMemoryError.class, () -> new Thread(null, () -> {}, "huge", 1L << 60).start());
        Threads.start(() -> Check.raises(StackOverflowError.class, () -> plain(0, 0))).join();
    }
}
