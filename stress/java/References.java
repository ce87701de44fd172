import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Creates, drops and revives referents: none is cleared early, and each dead one is queued once. */
public final class References extends Torture {
    private static class Referent {
        final long stamp;
        final long[] payload;

        Referent(long stamp) {
            this.stamp = stamp;
            payload = new long[] {~stamp};
        }

        final void verify() {
            check(payload[0] == ~stamp, "the referent is intact");
        }
    }

    private static final class Finalized extends Referent {
        private final int hash;

        Finalized(long stamp) {
            super(stamp);
            // This inflates its monitor, which must outlast the object's first death.
            synchronized (this) {
                hash = hashCode();
            }
        }

        @Override
        @SuppressWarnings("deprecation")
        protected synchronized void finalize() {
            // An exception from a finalizer is ignored.
            if (payload[0] != ~stamp || hash != hashCode()) Runtime.getRuntime().halt(2);
        }
    }

    /** `strong` may be null. Otherwise it is what `reference` refers to. */
    private record Entry(Referent strong, Reference<Referent> reference) {}

    private static final int MAX_PENDING = 20_000;

    private final AtomicReferenceArray<Entry> entries = new AtomicReferenceArray<>(2000);
    private final ReferenceQueue<Referent> queue = new ReferenceQueue<>();
    private final Set<Reference<?>> pending = ConcurrentHashMap.newKeySet();
    private volatile Object garbage;

    private Entry create(SplittableRandom random) {
        long stamp = random.nextLong();
        Referent referent = random.nextInt(50) == 0 ? new Finalized(stamp) : new Referent(stamp);
        int kind = pending.size() < MAX_PENDING ? random.nextInt(4) : random.nextInt(2);
        Reference<Referent> reference = switch (kind) {
            case 0 -> new SoftReference<>(referent);
            case 1 -> new WeakReference<>(referent);
            case 2 -> new WeakReference<>(referent, queue);
            default -> new PhantomReference<>(referent, queue);
        };
        if (kind >= 2) pending.add(reference);
        return new Entry(referent, reference);
    }

    @Override
    void step(SplittableRandom random) {
        int index = random.nextInt(entries.length());
        Entry entry = entries.get(index);
        if (entry != null && entry.strong != null) check(entry.reference.refersTo(entry.strong), "a live referent is kept");
        switch (entry == null ? 0 : random.nextInt(6)) {
            case 0 -> entries.set(index, create(random));
            case 1, 2 -> entries.set(index, new Entry(null, entry.reference));
            case 3 -> {
                Referent revived = entry.reference.get();
                if (revived != null) revived.verify();
                entries.set(index, new Entry(revived, entry.reference));
            }
            case 4 -> garbage = new byte[random.nextInt(2000)];
            default -> {
                for (Reference<?> queued; (queued = queue.poll()) != null; ) accept(queued);
                if (random.nextInt(50_000) == 0) System.gc();
            }
        }
    }

    private void accept(Reference<?> queued) {
        check(pending.remove(queued) && queued.refersTo(null), "a reference is queued once, and cleared");
    }

    @Override
    void verify() throws InterruptedException {
        for (int i = 0; i < entries.length(); i++) entries.set(i, null);
        // A reference that is never queued hangs here.
        while (!pending.isEmpty()) {
            System.gc();
            for (Reference<?> queued; (queued = queue.remove(20)) != null; ) accept(queued);
        }
    }

    public static void main(String[] args) throws Exception {
        new References().run(args);
    }
}
