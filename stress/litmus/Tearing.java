package litmus;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Neighbouring variables are independent, and wide ones are whole. */
public class Tearing {
    /** Stores to adjacent elements both survive. */
    @JCStressTest
    @Outcome(id = "1, 1", expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class Bytes {
        final byte[] bytes = new byte[2];

        @Actor
        public void first() {
            bytes[0] = 1;
        }

        @Actor
        public void second() {
            bytes[1] = 1;
        }

        @Arbiter
        public void result(II_Result r) {
            r.r1 = bytes[0];
            r.r2 = bytes[1];
        }
    }

    /** So do stores to adjacent fields. */
    @JCStressTest
    @Outcome(id = "1, 1", expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class Fields {
        short x, y;

        @Actor
        public void first() {
            x = 1;
        }

        @Actor
        public void second() {
            y = 1;
        }

        @Arbiter
        public void result(II_Result r) {
            r.r1 = x;
            r.r2 = y;
        }
    }

    /** A bulk copy leaves the elements beside it alone. */
    @JCStressTest
    @Outcome(id = "1, 1", expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class CopiedBytes {
        final byte[] source = {1, 1, 1}, bytes = new byte[4];

        @Actor
        public void first() {
            System.arraycopy(source, 0, bytes, 0, 3);
        }

        @Actor
        public void second() {
            bytes[3] = 1;
        }

        @Arbiter
        public void result(II_Result r) {
            r.r1 = bytes[2];
            r.r2 = bytes[3];
        }
    }

    /** Both halves change together. */
    @JCStressTest
    @Outcome(id = {"0", "-1"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class VolatileLong {
        volatile long x;

        @Actor
        public void first() {
            x = -1;
        }

        @Actor
        public void second(J_Result r) {
            r.r1 = x;
        }
    }
}
