import java.util.HexFormat;
import org.jacoco.agent.rt.RT;

/** Prints which of its own probes JaCoCo's agent saw run. */
public class Coverage {
    static int classify(int n) {
        return n < 0 ? -1 : n % 2 == 0 ? 0 : 1;
    }

    public static void main(String[] args) {
        int sum = 0;
        for (int n = 0; n < 1_000_000; n++) sum += classify(n);
        byte[] data = RT.getAgent().getExecutionData(false);
        int afterTimes = 25;
        System.out.println(sum + " " + HexFormat.of().formatHex(data, afterTimes, data.length));
    }
}
