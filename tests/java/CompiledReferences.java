// modes: -Xmixed
// flags: -Xbatch -Xmx32m -XX:+VerifyAfterGC

import java.lang.ref.WeakReference;
import java.util.List;
import java.util.function.IntConsumer;

/** Optimised code holds no reference that the program does not. */
public class CompiledReferences {
    static class WithObject {
        Object field = "held";
    }

    static class WithNumber {
        int field;
    }

    static Object sink;
    static Object held;
    static int hits;

    /** The load must not move above the class tests, though neither names its base. */
    static int loadThroughEither(Object a, Object b, int choice, int rounds) {
        if (a == null || b == null) return -1;
        int loads = 0;
        for (int i = 0; i < rounds; i++) {
            sink = new byte[200];
            if (a instanceof WithObject first && b instanceof WithObject second) {
                sink = (choice > 0 ? first : second).field;
                loads++;
            }
        }
        return loads;
    }

    static void drop(int collections) {
        if (collections > 0) {
            held = null;
            System.gc();
        }
    }

    /** Too many kinds to be inlined. */
    static final List<IntConsumer> CALLS = List.of(n -> drop(n), n -> drop(n), n -> drop(n), n -> drop(n), n -> drop(n));

    static boolean isClearedAfter(WeakReference<Object> reference, int call, int collections) {
        boolean before = reference.refersTo(null);
        CALLS.get(call % 5).accept(collections);
        if (before) hits++;
        else sink = reference;
        return reference.refersTo(null);
    }

    public static void main(String[] args) {
        WithObject object = new WithObject();
        WithNumber number = new WithNumber();
        for (int i = 0; i < 30_000; i++) loadThroughEither(i % 4 == 0 ? number : object, i % 5 == 0 ? number : object, i % 7 & 1, 20);
        for (int i = 0; i < 8; i++) {
            number.field = 0x4000_0008 + i * 0x4_0018;
            Check.equal(0, loadThroughEither(number, number, 1, 200_000));
        }

        List<WeakReference<Object>> references = List.of(new WeakReference<>(null), new WeakReference<>(args));
        for (int i = 0; i < 60_000; i++) isClearedAfter(references.get(i % 2), i, 0);
        held = new Object();
        Check.that(isClearedAfter(new WeakReference<>(held), 0, 1), "refersTo keeps nothing alive");
    }
}
