package idioms;

import harness.Report;
import harness.Rounds;
import harness.Size;
import harness.Threads;

/**
 * Each thread tests objects against two interfaces in turn. The time stays level as threads are added, unless the
 * tests write to the objects' classes. Arguments: SIZE THREADS.
 */
public final class TwoInterfaces {
    private interface Left {}

    private interface Right {}

    private static class Both implements Left, Right {}

    /** More classes than a profile records, so that the tests are really made. */
    private static final Object[] OBJECTS = {new Both(), new Both() {}, new Both() {}, new Both() {}};

    private static int count(Object object) {
        return (object instanceof Left ? 1 : 0) + (object instanceof Right ? 2 : 0);
    }

    public static void main(String[] args) throws Exception {
        int tests = new Size(args).work(20_000_000);
        Report.checksum(Rounds.median(() -> Threads.run(Integer.parseInt(args[1]), id -> {
            long sum = 0;
            for (int i = 0; i < tests; i++) {
                sum += count(OBJECTS[i & 3]);
            }
            return sum;
        })));
    }
}
