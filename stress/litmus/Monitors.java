package litmus;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Monitors exclude and order, whatever the state of the lock word. */
public class Monitors {
    /** Each increment is seen by the other. */
    @JCStressTest
    @Outcome(id = {"1, 2", "2, 1"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class Exclusion {
        int x;

        @Actor
        public void first(II_Result r) {
            synchronized (this) {
                r.r1 = ++x;
            }
        }

        @Actor
        public void second(II_Result r) {
            synchronized (this) {
                r.r2 = ++x;
            }
        }
    }

    /** Hashing a held lock inflates it. */
    @JCStressTest
    @Outcome(id = {"1, 2", "2, 1"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class ExclusionWhileInflating {
        int x, hash;

        @Actor
        public void first(II_Result r) {
            synchronized (this) {
                hash = hashCode();
                r.r1 = ++x;
            }
        }

        @Actor
        public void second(II_Result r) {
            synchronized (this) {
                r.r2 = ++x;
            }
        }
    }

    /** A critical section is seen whole or not at all. */
    @JCStressTest
    @Outcome(id = {"0, 0", "1, 1"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class Atomicity {
        int x, y;

        @Actor
        public void first() {
            synchronized (this) {
                x = 1;
                y = 1;
            }
        }

        @Actor
        public void second(II_Result r) {
            synchronized (this) {
                r.r1 = y;
                r.r2 = x;
            }
        }
    }

    /** Racing threads agree on the identity hash. */
    @JCStressTest
    @Outcome(id = "true", expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class OneHash {
        int x, y;

        @Actor
        public void first() {
            synchronized (this) {
                x = hashCode();
            }
        }

        @Actor
        public void second() {
            y = hashCode();
        }

        @Arbiter
        public void result(Z_Result r) {
            r.r1 = x == y;
        }
    }
}
