// modes: -Xmixed
// until: 17
import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.LockSupport;

/** `ThreadInfo` says whether a thread is suspended. */
public class SuspendedThread {
    public static void main(String[] args) throws Exception {
        Thread thread = new Thread(() -> {
            while (!Thread.interrupted()) LockSupport.park();
        });
        thread.start();
        for (String action : new String[] {"suspend", "resume"}) {
            Thread.class.getMethod(action).invoke(thread);
            Check.equal(action.equals("suspend"), ManagementFactory.getThreadMXBean().getThreadInfo(thread.getId()).isSuspended());
        }
        thread.interrupt();
    }
}
