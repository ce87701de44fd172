package litmus;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Access modes, fences and atomic updates of var handles. */
public class Handles {
    static final VarHandle CELL = MethodHandles.arrayElementVarHandle(int[].class);

    /** A releasing store publishes to an acquiring load. */
    @JCStressTest
    @Outcome(id = "1, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class ReleaseAcquire {
        final int[] cells = new int[2];

        @Actor
        public void first() {
            cells[0] = 1;
            CELL.setRelease(cells, 1, 1);
        }

        @Actor
        public void second(II_Result r) {
            int earlier = cells[0];
            r.r1 = (int) CELL.getAcquire(cells, 1);
            r.r2 = cells[0] | earlier;
        }
    }

    /** A store is not passed by a later load. */
    @JCStressTest
    @Outcome(id = "0, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class VolatileMode {
        final int[] cells = new int[2];

        @Actor
        public void first(II_Result r) {
            CELL.setVolatile(cells, 0, 1);
            r.r1 = (int) CELL.getVolatile(cells, 1);
        }

        @Actor
        public void second(II_Result r) {
            CELL.setVolatile(cells, 1, 1);
            r.r2 = (int) CELL.getVolatile(cells, 0);
        }
    }

    /** A fence does the same for plain accesses. */
    @JCStressTest
    @Outcome(id = "0, 0", expect = FORBIDDEN)
    @Outcome(expect = ACCEPTABLE)
    @State
    public static class FullFence {
        int x, y;

        @Actor
        public void first(II_Result r) {
            x = 1;
            VarHandle.fullFence();
            r.r1 = y;
        }

        @Actor
        public void second(II_Result r) {
            y = 1;
            VarHandle.fullFence();
            r.r2 = x;
        }
    }

    /** Exactly one thread wins. */
    @JCStressTest
    @Outcome(id = {"1, 0", "0, 1"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class CompareAndSet {
        final int[] cells = new int[1];

        @Actor
        public void first(II_Result r) {
            r.r1 = CELL.compareAndSet(cells, 0, 0, 1) ? 1 : 0;
        }

        @Actor
        public void second(II_Result r) {
            r.r2 = CELL.compareAndSet(cells, 0, 0, 2) ? 1 : 0;
        }
    }

    /** No addition is lost. */
    @JCStressTest
    @Outcome(id = {"1, 0", "0, 1"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class GetAndAdd {
        final int[] cells = new int[1];

        @Actor
        public void first(II_Result r) {
            r.r1 = (int) CELL.getAndAdd(cells, 0, 1);
        }

        @Actor
        public void second(II_Result r) {
            r.r2 = (int) CELL.getAndAdd(cells, 0, 1);
        }
    }
}
