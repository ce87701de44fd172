import com.sun.jna.*;
import java.util.Arrays;
import java.util.Random;

/** Calls into the C library through JNA, and is called back, on this thread and on one that C starts. */
public class Libc {
    public interface Order extends Callback {
        int invoke(Pointer a, Pointer b);
    }

    public interface Start extends Callback {
        Pointer invoke(Pointer argument);
    }

    public interface C extends Library {
        void qsort(int[] base, long count, long size, Order order);
        int snprintf(byte[] buffer, long size, String format, Object... values);
        int pthread_create(long[] thread, Pointer attributes, Start start, Pointer argument);
        int pthread_join(long thread, Pointer result);
    }

    static native double strtod(String text, Pointer end);

    public static void main(String[] args) {
        C c = Native.load("c", C.class);
        int[] numbers = new Random(1).ints(2000, 0, 1 << 20).toArray();
        c.qsort(numbers, numbers.length, Integer.BYTES, (a, b) -> a.getInt(0) - b.getInt(0));
        System.out.println(Arrays.hashCode(numbers));
        byte[] buffer = new byte[64];
        c.snprintf(buffer, buffer.length, "%s %d %.2f", "text", 7, 2.5);
        System.out.println(Native.toString(buffer));
        Native.register("c");
        System.out.println(strtod("0x1.8p1", null));
        long[] thread = new long[1];
        Start start = argument -> {
            System.out.println("attached, daemon " + Thread.currentThread().isDaemon());
            return null;
        };
        c.pthread_create(thread, null, start, null);
        c.pthread_join(thread[0], null);
        java.lang.ref.Reference.reachabilityFence(start);
    }
}
