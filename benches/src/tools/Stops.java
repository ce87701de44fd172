package tools;

import com.sun.management.HotSpotDiagnosticMXBean;
import harness.Report;
import harness.Size;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import javax.management.ObjectName;

/** How long a diagnostic command stops the program, as a thread of it sees that. Arguments: SIZE COMMAND. */
public final class Stops {
    private static final class Record {
        final Record next;
        final byte[] body = new byte[200];

        Record(Record next) {
            this.next = next;
        }
    }

    private static volatile long longest;

    private static void daemon(Runnable body) {
        Thread thread = new Thread(body);
        thread.setDaemon(true);
        thread.start();
    }

    private static void waitBelow(int depth, CountDownLatch arrived) {
        if (depth > 0) {
            waitBelow(depth - 1, arrived);
            return;
        }
        arrived.countDown();
        while (true) {
            LockSupport.park();
        }
    }

    private static Object command(String name) throws Exception {
        ObjectName bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Object[] arguments = {new String[0]};
        return ManagementFactory.getPlatformMBeanServer().invoke(bean, name, arguments, new String[] {String[].class.getName()});
    }

    private static Object dumpHeap() throws Exception {
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap("stops.hprof", true);
        return new File("stops.hprof").delete();
    }

    public static void main(String[] args) throws Exception {
        Size size = new Size(args);
        boolean ofThreads = args[1].equals("threadPrint");
        Record[] chains = new Record[ofThreads ? 0 : size.data(4000)];
        for (int i = 0; i < chains.length * 1100; i++) {
            chains[i / 1100] = new Record(chains[i / 1100]);
        }
        CountDownLatch arrived = new CountDownLatch(ofThreads ? size.data(2000) : 0);
        for (long i = arrived.getCount(); i > 0; i--) {
            daemon(() -> waitBelow(30, arrived));
        }
        arrived.await();
        System.gc();
        daemon(() -> {
            for (long last = System.nanoTime(); ; ) {
                LockSupport.parkNanos(200_000);
                long now = System.nanoTime();
                longest = Math.max(longest, now - last);
                last = now;
            }
        });

        Callable<Object> action = args[1].equals("dumpHeap") ? Stops::dumpHeap : () -> command(args[1]);
        long[] stops = new long[3];
        for (int i = 0; i < stops.length; i++) {
            longest = 0;
            action.call();
            Thread.sleep(20);
            stops[i] = longest;
        }
        Arrays.sort(stops);
        Report.millis("stop", stops[1]);
        Report.checksum(Arrays.stream(chains).mapToLong(chain -> chain.body.length).sum());
    }
}
