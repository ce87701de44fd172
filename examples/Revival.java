// collectors: all
// modes: -Xmixed
// output: revived
// output: gone for good, finalized 1 time

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.concurrent.Semaphore;

/** finalize() may make its object reachable again, but runs only once. */
public class Revival {
    static final Semaphore FINALIZED = new Semaphore(0);
    static volatile Revival rescued = new Revival();

    @Override
    @SuppressWarnings("deprecation")
    protected void finalize() {
        rescued = this;
        FINALIZED.release();
    }

    public static void main(String[] args) throws Exception {
        ReferenceQueue<Revival> graveyard = new ReferenceQueue<>();
        PhantomReference<Revival> phantom = new PhantomReference<>(rescued, graveyard);
        rescued = null;
        System.gc();
        FINALIZED.acquire();
        System.out.println(rescued == null ? "lost" : "revived");
        rescued = null;
        do {
            System.gc();
        } while (graveyard.remove(50) != phantom);
        System.out.println("gone for good, finalized " + (1 + FINALIZED.availablePermits()) + " time");
    }
}
