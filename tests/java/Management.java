// collectors: all
// modes: -Xmixed
// flags: -Xmx64m -XX:ParallelGCThreads=2
import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** The platform MXBeans report what the program has just done. */
public class Management {
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static Object kept;

    static void everyAttributeCanBeRead() throws JMException {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        for (ObjectName name : server.queryNames(null, null)) {
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
                try {
                    server.getAttribute(name, attribute.getName());
                } catch (RuntimeMBeanException failure) {
                    Check.that(attribute.getName().matches(".*UsageThreshold.*|BootClassPath"), name + ": " + failure);
                }
            }
        }
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Object dump = server.invoke(commands, "threadPrint", new Object[] {new String[] {"-l"}}, new String[] {String[].class.getName()});
        Check.that(dump.toString().contains("at Management.main"), "the dump has this thread");
    }

    static void collections() throws InterruptedException {
        BlockingQueue<Notification> news = new LinkedBlockingQueue<>();
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((notification, unused) -> news.add(notification), null, null);
        }
        kept = new byte[8 << 20];
        System.gc();
        GarbageCollectionNotificationInfo info;
        do {
            info = GarbageCollectionNotificationInfo.from((CompositeData) news.take().getUserData());
        } while (!info.getGcCause().equals("System.gc()") || !info.getGcAction().contains("major"));
        long used = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        Check.that(used > 8 << 20 && used < 40 << 20, used + " bytes are used");
        var old = (com.sun.management.GarbageCollectorMXBean) ManagementFactory.getGarbageCollectorMXBeans().stream()
                .filter(collector -> collector.getMemoryPoolNames().length == 3).reduce((first, second) -> second).get();
        Check.equal(old.getCollectionCount(), old.getLastGcInfo().getId());
    }

    static void thresholds() throws InterruptedException {
        CountDownLatch crossed = new CountDownLatch(1);
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((notification, unused) -> crossed.countDown(), null, null);
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported()) pool.setUsageThreshold(4 << 20);
        }
        crossed.await();
    }

    static void threadFigures() {
        long bytes = THREADS.getCurrentThreadAllocatedBytes();
        kept = new long[1 << 17];
        long allocated = THREADS.getCurrentThreadAllocatedBytes() - bytes;
        Check.that(allocated >= 1 << 20 && allocated < 2 << 20, allocated + " bytes were allocated");
        Check.that(THREADS.getThreadCpuTime(Thread.currentThread().getId()) > 0, "this thread has run");
        Check.equal(-1, THREADS.getThreadCpuTime(1 << 30));
        Check.equal(null, THREADS.getThreadInfo(1 << 30));
    }

    static void deadlock() throws InterruptedException {
        Object monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        Thread second = new Thread(() -> {
            lock.lock();
            synchronized (monitor) {
                throw new AssertionError();
            }
        });
        Thread first = new Thread(() -> {
            synchronized (monitor) {
                second.start();
                while (!lock.isLocked()) Thread.yield();
                lock.lock();
            }
        });
        second.setDaemon(true);
        first.setDaemon(true);
        first.start();
        Check.equal(first.getId(), THREADS.getThreadInfo(first.getId()).getThreadId());
        while (THREADS.findDeadlockedThreads() == null) Thread.sleep(5);
        Check.equal(new long[] {second.getId(), first.getId()}, Arrays.stream(THREADS.findDeadlockedThreads()).sorted().toArray());
        Check.equal(null, THREADS.findMonitorDeadlockedThreads());
        ThreadInfo[] infos = THREADS.getThreadInfo(new long[] {first.getId(), second.getId()}, true, true);
        Check.equal(System.identityHashCode(monitor), infos[0].getLockedMonitors()[0].getIdentityHashCode());
        Check.equal("Management", infos[0].getLockedMonitors()[0].getLockedStackFrame().getClassName());
        Check.equal(infos[0].getLockName(), infos[1].getLockedSynchronizers()[0].toString());
        Check.equal(Thread.State.BLOCKED, infos[1].getThreadState());
        Check.equal(first.getId(), infos[1].getLockOwnerId());
        Check.that(infos[1].getBlockedCount() > 0 && infos[0].getWaitedCount() > 0, "waits are counted");
    }

    static void flags() {
        HotSpotDiagnosticMXBean diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        Check.equal("-1", diagnostic.getVMOption("MaxMetaspaceSize").getValue());
        Check.equal("67108864", diagnostic.getVMOption("MaxHeapSize").getValue());
        diagnostic.setVMOption("HeapDumpPath", "here");
        Check.equal("here", diagnostic.getVMOption("HeapDumpPath").getValue());
        Check.raises(IllegalArgumentException.class, () -> diagnostic.setVMOption("MaxHeapSize", "1"));
        Check.raises(IllegalArgumentException.class, () -> diagnostic.getVMOption("NoSuchFlag"));
    }

    public static void main(String[] args) throws Exception {
        collections();
        thresholds();
        threadFigures();
        deadlock();
        flags();
        everyAttributeCanBeRead();
    }
}
