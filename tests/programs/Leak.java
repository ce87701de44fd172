import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/** VisualVM's reader opens a heap dump, counts two planted leaks, and traces each to what holds it. */
public class Leak {
    record InStatic(InStatic next) {}

    record InFrame(InFrame next) {}

    static InStatic hoard;

    public static void main(String[] args) throws Exception {
        InFrame local = null;
        for (int i = 0; i < 500; i++) {
            hoard = new InStatic(new InStatic(hoard));
            local = new InFrame(local);
        }
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap("leak.hprof", true);
        Reference.reachabilityFence(local);

        Heap heap = HeapFactory.createHeap(new File("leak.hprof"));
        for (String name : new String[] {"Leak$InStatic", "Leak$InFrame"}) {
            JavaClass leak = heap.getJavaClassByName(name);
            Instance last = leak.getInstances().get(0);
            while (!last.isGCRoot() && last.getNearestGCRootPointer().getJavaClass().equals(leak)) {
                last = last.getNearestGCRootPointer();
            }
            String holder = last.isGCRoot() ? frame(heap.getGCRoots(last).iterator().next())
                    : ((FieldValue) last.getReferences().get(0)).getField().getName();
            System.out.println(leak.getInstancesCount() + " of " + name + " held by " + holder);
        }
    }

    static String frame(GCRoot root) {
        JavaFrameGCRoot frame = (JavaFrameGCRoot) root;
        return frame.getThreadGCRoot().getStackTrace()[frame.getFrameNumber()].getMethodName();
    }
}
