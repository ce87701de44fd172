package litmus;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Volatile accesses are sequentially consistent. */
public class Volatiles {
    /** A store is not passed by a later load. */
    @JCStressTest
    @Outcome(id = "0, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class StoreBuffering {
        volatile int x, y;

        @Actor
        public void first(II_Result r) {
            x = 1;
            r.r1 = y;
        }

        @Actor
        public void second(II_Result r) {
            y = 1;
            r.r2 = x;
        }
    }

    /** The same, with the write barrier in between. */
    @JCStressTest
    @Outcome(id = "0, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class StoreBufferingOfReferences {
        volatile Object x, y;

        @Actor
        public void first(II_Result r) {
            x = this;
            r.r1 = y == null ? 0 : 1;
        }

        @Actor
        public void second(II_Result r) {
            y = this;
            r.r2 = x == null ? 0 : 1;
        }
    }

    /** A flag publishes plain data, even to a thread that has read the data before. */
    @JCStressTest
    @Outcome(id = "1, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class MessagePassing {
        int data, earlier;
        volatile int flag;

        @Actor
        public void first() {
            data = 1;
            flag = 1;
        }

        @Actor
        public void second(II_Result r) {
            earlier = data;
            r.r1 = flag;
            r.r2 = data;
        }
    }

    /** Two loads of one variable do not go back in time. */
    @JCStressTest
    @Outcome(id = "1, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class Coherence {
        volatile int x;

        @Actor
        public void first() {
            x = 1;
        }

        @Actor
        public void second(II_Result r) {
            r.r1 = x;
            r.r2 = x;
        }
    }

    /** All threads see two stores in the same order. */
    @JCStressTest
    @Outcome(id = "1, 0, 1, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class IndependentReads {
        volatile int x, y;

        @Actor
        public void first() {
            x = 1;
        }

        @Actor
        public void second() {
            y = 1;
        }

        @Actor
        public void third(IIII_Result r) {
            r.r1 = x;
            r.r2 = y;
        }

        @Actor
        public void fourth(IIII_Result r) {
            r.r3 = y;
            r.r4 = x;
        }
    }
}
