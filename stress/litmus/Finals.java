package litmus;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Objects published through a race are whole. */
public class Finals {
    /** A final field, and what it refers to, are seen initialised. */
    @JCStressTest
    @Outcome(id = {"-1, -1", "1, 2"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class FinalField {
        record Box(int value, int[] array) {}
        
        Box box;
        int one = 1;

        @Actor
        public void first() {
            box = new Box(one, new int[] {one + 1});
        }

        @Actor
        public void second(II_Result r) {
            Box seen = box;
            r.r1 = seen == null ? -1 : seen.value;
            r.r2 = seen == null ? -1 : seen.array[0];
        }
    }

    /** A new array has its length and its zeros. */
    @JCStressTest
    @Outcome(id = {"-1, -1", "5, 0"}, expect = ACCEPTABLE)
    @Outcome(expect = FORBIDDEN)
    @State
    public static class FreshArray {
        int[] array;
        int length = 5;

        @Actor
        public void first() {
            array = new int[length];
        }

        @Actor
        public void second(II_Result r) {
            int[] seen = array;
            r.r1 = seen == null ? -1 : seen.length;
            r.r2 = seen == null ? -1 : seen[4];
        }
    }
}
