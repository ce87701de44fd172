// collectors: all
// modes: -Xmixed
// flags: -Xmx64m -Xms64m -XX:+VerifyAfterGC
// flags: -Xmx64m -XX:EvacuationFailureEvery=7 -XX:-UseCompressedOops -XX:+VerifyAfterGC

import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Heaps that leave a collector little room lose nothing. */
public class CrowdedHeap {
    record Node(Node next, long[] data) {}

    static Object sink;

    static Node grow(Node list, long bytes) {
        for (long i = 0; i < bytes / 256; i++) {
            list = new Node(list, new long[27]);
            list.data[26] = list.next == null ? 1 : list.next.data[26] + 1;
            if (i % 2000 == 0) sink = new byte[700 << 10];
        }
        return list;
    }

    /** Near the limit, a whole eden survives during a burst of large arrays. */
    static void wholeEdenSurvives() {
        long max = Runtime.getRuntime().maxMemory();
        Node old = grow(null, max * 80 / 100);
        System.gc();
        for (int round = 0; round < 3; round++) {
            Node list = grow(old, max * 8 / 100);
            long expected = list.data[26];
            for (; list != null; list = list.next) Check.equal(expected--, list.data[26]);
            Check.equal(0, expected);
        }
    }

    /** Maps dropped in turn leave holes that the next, bigger arrays do not fit. */
    static void holesStayTooSmall() {
        Random random = new Random(1);
        @SuppressWarnings("unchecked")
        Map<Integer, int[]>[] maps = new Map[100];
        for (int round = 0; round < 600; round++) {
            int turn = round % maps.length;
            if (maps[turn] != null) maps[turn].forEach((key, array) -> Check.equal((long) key, array[array.length - 1]));
            maps[turn] = new HashMap<>();
            for (int bytes = 0; bytes < 400_000; ) {
                int[] array = new int[1 + random.nextInt(200 + 10 * round)];
                array[array.length - 1] = bytes;
                maps[turn].put(bytes, array);
                bytes += 4 * array.length + 64;
            }
        }
    }

    public static void main(String[] args) {
        wholeEdenSurvives();
        holesStayTooSmall();
    }
}
