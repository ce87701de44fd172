// collectors: all
// modes: -Xmixed
// flags: -Xmx64m -XX:G1HeapRegionSize=1m -XX:+VerifyAfterGC

/** Arrays just over half a region fill the heap, and the gaps between them do not keep a bigger one out. */
public class LargeArrays {
    static final int LENGTH = (512 << 10) + 100;

    public static void main(String[] args) {
        byte[][] arrays = new byte[256][];
        int count = 0;
        try {
            for (; ; count++) {
                arrays[count] = new byte[LENGTH];
                arrays[count][LENGTH - 1] = (byte) count;
            }
        } catch (OutOfMemoryError full) {
            for (int i = 0; i < count; i += 2) arrays[i] = null;
        }
        long max = Runtime.getRuntime().maxMemory();
        Check.that((long) count * LENGTH > max * 0.9, "only " + count + " arrays fitted");

        byte[] big = new byte[(int) (max * 0.4)];
        Check.equal(0, big[big.length / 2]);
        for (int i = 1; i < count; i += 2) Check.equal((byte) i, arrays[i][LENGTH - 1]);
    }
}
