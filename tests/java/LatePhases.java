// modes: -Xmixed
// flags: -Xbatch -XX:-CacheCompiledCode -XX:CompileThreshold=20 -XX:+PrintCompilation -Xlog:deoptimization=debug -XX:CompileCommand=exclude,LatePhases::main
// output: tier 2 LongLoop at LatePhases::fill@2
// output: tier 2 Untaken at LatePhases::arms@33
// output: tier 2 Untaken at LatePhases::cases@36
// output: tier 2 Untaken at LatePhases::loops@8
// output: %  b  3       LatePhases::loops @ 8
// output: b  4       LatePhases::count (
// absent: Hoisted at LatePhases::nest

/** Code that first runs when its method already has tier-2 code is profiled and optimised like any other. */
public class LatePhases {
    /** The last case comes after the switch has had a surprise. */
    static int cases(int phase, int x) {
        return x + switch (phase) {
            case 0 -> 1;
            case 1 -> x;
            default -> 2 * x;
        };
    }

    /** Called too seldom for its branch to be trusted. */
    static int loops(boolean isLate, int turns) {
        int sum = 0;
        if (isLate) {
            for (int i = 0; i < turns; i++) sum += i & 3;
        } else {
            for (int i = 0; i < turns; i++) sum += i & 1;
        }
        return sum;
    }

    static int count(int turns) {
        int odd = 0;
        for (int i = 0; i < turns; i++) odd += i & 1;
        return odd;
    }

    /** It could inline {@link #count} before that has ever run. */
    static int caller(boolean isLate, int turns) {
        int sum = 0;
        for (int i = 0; i < turns; i++) sum += i & 1;
        return isLate ? sum + count(turns) : sum;
    }

    static void fill(int[] values) {
        for (int i = 0; i < values.length; i++) values[i] = i;
    }

    static int cells;

    /** Promoting the field makes the compiler hoist a second time, when the inner loop has its guard. */
    static void nest(int[] values, int count) {
        for (int row = 0; row < 8; row++) {
            for (int i = 0; i < count; i++) cells += values[i];
        }
    }

    /** The last arm comes after the compiler has stopped leaving out the others. */
    static int arms(int phase, int x) {
        if (phase == 0) return x;
        if (phase == 1) return x + 1;
        if (phase == 2) return x + 2;
        if (phase == 3) return x + 3;
        if (phase < 5) return x + 4;
        return Integer.sum(x, phase);
    }

    public static void main(String[] args) {
        count(0);
        for (int call = 0; call < 5_100; call++) {
            int[] values = new int[call < 5_000 ? 3 : 1_000];
            fill(values);
            nest(values, values.length);
            Check.equal(values.length - 1, values[values.length - 1]);
        }
        for (int phase = 0; phase < 6; phase++) {
            for (int x = 0; x < 20_000; x++) Check.equal(x + phase, arms(phase, x));
        }
        for (int phase = 0; phase < 3; phase++) {
            for (int x = 0; x < 5_000; x++) Check.equal(phase == 0 ? x + 1 : (phase + 1) * x, cases(phase, x));
        }
        for (int call = 0; call < 40; call++) {
            boolean isLate = call >= 20;
            Check.equal(isLate ? 30_000 : 10_000, loops(isLate, 20_000));
            Check.equal(isLate ? 20_000 : 10_000, caller(isLate, 20_000));
        }
    }
}
