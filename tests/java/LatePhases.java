// modes: -Xmixed
// flags: -Xbatch -XX:-CacheCompiledCode -XX:CompileThreshold=20 -XX:+PrintCompilation -Xlog:deoptimization=debug -XX:CompileCommand=exclude,LatePhases::main
// output: tier 2 Untaken at LatePhases::cases@36
// output: tier 2 Untaken at LatePhases::loops@8
// output: %  b  3       LatePhases::loops @ 8
// output: b  4       LatePhases::count (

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

    public static void main(String[] args) {
        count(0);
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
