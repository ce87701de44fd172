// flags: -XX:CompileThreshold=100 -Xbatch

import java.util.concurrent.atomic.AtomicInteger;

/** An object is finalized once if, and only if, Object's constructor ran on it. */
public class FinalizerRegistration {
    static final int COUNT = 20_000;
    static final AtomicInteger BUILT = new AtomicInteger(), UNBUILT = new AtomicInteger();

    static class Base {
        final boolean built;

        Base(int unused) {
            built = true;
        }
    }

    static class Guarded extends Base {
        Guarded(int divisor) {
            super(1 / divisor);
        }

        @Override
        @SuppressWarnings("deprecation")
        protected void finalize() {
            (built ? BUILT : UNBUILT).incrementAndGet();
        }
    }

    public static void main(String[] args) throws Exception {
        // The shared constructor is compiled before it meets a finalizable object.
        for (int i = 0; i < 10 * COUNT; i++) Check.that(Base.class.getDeclaredConstructor(int.class).newInstance(i).built, "built");
        int refused = 0;
        for (int i = 0; i < 2 * COUNT; i++) {
            try {
                new Guarded(i & 1);
            } catch (ArithmeticException expected) {
                refused++;
            }
        }
        Check.equal(COUNT, refused);
        for (int round = 0; round < 3 || (BUILT.get() < COUNT && round < 500); round++) {
            System.gc();
            System.runFinalization();
        }
        Check.equal(COUNT, BUILT.get());
        Check.equal(0, UNBUILT.get());
    }
}
