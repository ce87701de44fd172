// modes: -Xmixed
// flags: -Xbatch -XX:-CacheCompiledCode -XX:+PrintIR -XX:CompileCommand=print,PredictableBranches::sum* -XX:CompileCommand=dontinline,PredictableBranches::sum*
// output: PredictableBranches::sumRepeated [tier 2]
// output: After conditional moves
// output: PredictableBranches::sumRuns [tier 2]
// absent: Long = Select
import java.util.Arrays;
import java.util.Random;

/** An even branch becomes a conditional move only if its outcomes neither repeat nor come in runs. */
public class PredictableBranches {
    static int sumFresh(int[] values) {
        int sum = 0;
        for (int value : values) sum = value < 0 ? sum * 3 : sum + value;
        return sum;
    }

    static long sumRepeated(int[] values) {
        long sum = 0;
        for (int value : values) sum = value < 0 ? sum * 3 : sum + value;
        return sum;
    }

    static long sumRuns(int[] values) {
        long sum = 0;
        for (int value : values) sum = value < 0 ? sum * 3 : sum + value;
        return sum;
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        int[] same = random.ints(1000).toArray(), fresh = new int[1000];
        long first = sumRepeated(same);
        for (int round = 0; round < 500; round++) {
            Arrays.setAll(fresh, i -> random.nextInt());
            sumFresh(fresh);
            Check.equal(first, sumRepeated(same));
            Arrays.sort(fresh);
            sumRuns(fresh);
        }
    }
}
