// modes: -Xmixed
// flags: -XX:+UseSerialGC -Xmx64m -Xmn16m -XX:SurvivorRatio=2 -XX:MaxTenuringThreshold=3 -Xlog:gc,gc+age=trace
// output: - age   1:
// output: - age   2:
// output: - age   3:

/** The log shows what is kept growing older by one with each young collection, until it is promoted. */
public class Ageing {
    static byte[] garbage;

    public static void main(String[] args) {
        byte[] kept = new byte[100_000];
        for (int i = 0; i < 60_000; i++) {
            garbage = new byte[1000];
        }
        System.out.println("kept " + kept.length + " bytes");
    }
}
