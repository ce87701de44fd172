// flags: -Xbatch -XX:-CacheCompiledCode -Xlog:deoptimization=debug
// modes: -Xmixed
// output: at LongFirstRun::sum
// absent: HoistedEagerly at LongFirstRun
// absent: Hoisted at LongFirstRun
// absent: Wraparound at LongFirstRun

/** A loop that is compiled before it has ever ended keeps its hoisted checks. */
public class LongFirstRun {
    static long sum(int[] flags, int[] values, int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            if (flags[i] >= 0) sum += values[i] + 1;
        }
        return sum;
    }

    static int search(int[] values, int limit) {
        int i = 0;
        do {
            if (values[i & 0xfffff] + i == 3_000_000) break;
        } while (++i < limit);
        return i;
    }

    public static void main(String[] args) {
        int[] zeros = new int[3_000_000];
        Check.equal(3_000_000L, sum(zeros, zeros, zeros.length));
        for (int round = 0; round < 3; round++) Check.equal(3_000_000, search(zeros, Integer.MAX_VALUE));
    }
}
