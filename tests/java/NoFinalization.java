// modes: -Xmixed
// flags: --finalization=disabled

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;

/** With finalization off, an object that has a finalizer dies without it. */
public class NoFinalization {
    static volatile boolean finalized;

    @Override
    @SuppressWarnings({"deprecation", "removal"})
    protected void finalize() {
        finalized = true;
    }

    public static void main(String[] args) throws Exception {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        PhantomReference<Object> reference = new PhantomReference<>(new NoFinalization(), queue);
        do System.gc(); while (queue.remove(20) != reference);
        Check.that(!finalized, "no finalizer ran");
    }
}
