// modes: -Xmixed
// flags: -Xbatch -XX:CompileThreshold=100

/** Unrolled loops make the right number of trips: across strips, at the ends of the int range, and with early exits. */
public class LoopBounds {
    static long upwards(int from, int to) {
        long sum = 0;
        for (int i = from; i < to; i++) {
            sum += i;
        }
        return sum;
    }

    static long downwardsByThree(int from, int to) {
        long sum = 0;
        for (int i = to; i >= from; i -= 3) {
            sum += i;
        }
        return sum;
    }

    /** Ends only by wrapping around if `last` is the largest int. */
    static int untilWrapped(int from, int last) {
        int trips = 0;
        for (int i = from; i <= last; i++) {
            if (i < from) {
                return -trips;
            }
            trips++;
        }
        return trips;
    }

    /** Each way of writing two counters that approach each other. */
    static int meetings(int from, int to) {
        int trips = 0;
        for (int i = from, j = to; i < j; i++, j--) trips++;
        for (int i = from, j = to; j > i; i++, j--) trips++;
        for (int i = from >> 1, j = to >> 1; i <= j; i++, j--) trips++;
        for (int i = from >> 1, j = to >> 1; j >= i; i++, j--) trips++;
        return trips;
    }

    static int indexOf(int[] values, int key) {
        for (int i = 0; i < values.length; i++) {
            if (values[i] == key) {
                return i;
            }
        }
        return -1;
    }

    public static void main(String[] args) {
        int[] values = java.util.stream.IntStream.range(0, 9000).toArray();
        for (int round = 0; round < 1500; round++) {
            int length = round % 10 == 9 ? 4090 + round * 6 : round % 100;
            int from = round < 1000 ? round - 500 : round % 2 == 0 ? Integer.MIN_VALUE + 3 : Integer.MAX_VALUE - length;
            long first = from, last = first + length, thirds = length / 3 + 1;
            Check.equal((first + last - 1) * length / 2, upwards(from, from + length));
            Check.equal(thirds * last - 3 * thirds * (thirds - 1) / 2, downwardsByThree(from, from + length));
            Check.equal(last == Integer.MAX_VALUE ? -length - 1 : length + 1, untilWrapped(from, from + length));
            int halved = (from + length >> 1) - (from >> 1);
            Check.equal((length + 1) / 2 * 2 + (halved / 2 + 1) * 2, meetings(from, from + length));
            Check.equal(halved == 0 ? 2 : 0, meetings(from + length, from));
            Check.equal(length < values.length ? length : -1, indexOf(values, length));
        }
    }
}
