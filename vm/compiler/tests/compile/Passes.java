/**
 * What tier 2 must and must not do. A comment before a method says how often a piece of text occurs in its optimised
 * graph: "all" counts everywhere and "loop" only inside loops. A method named opaque is never inlined, and in one
 * whose name ends in AfterATrap a hoisted check has failed.
 */
final class Passes {
    static final class Point {
        int x;
        int y;
        Point next;

        Point(int x, int y) {
            this.x = x;
            this.y = y;
        }
    }

    static Object sink;
    int plain;
    int other;
    volatile int flag;

    static void opaque(Object object) {}

    // all 1 Select(Above); all 0 If(
    static int raisesALetter(int c) {
        return c >= 'a' && c <= 'z' ? c - 32 : c;
    }

    // all 2 If(
    static void keepsTestsWithDifferentEnds(int c) {
        if (c < 'a') {
            sink = "low";
        } else if (c <= 'z') {
            opaque(null);
        }
    }

    // loop 1 Shl
    static long sharesAScaledCounter(long base, long count) {
        long sum = 0;
        for (long i = 0; i < count; i++) {
            sum ^= (base + i * 16) | (base + (i + 1) * 16);
            opaque(null);
        }
        return sum;
    }

    // all 2 BoundsCheck; all 1 Store; all 1 ReverseBytes
    static void packsBytes(byte[] bytes, int at, int value) {
        bytes[at] = (byte) (value >>> 24);
        bytes[at + 1] = (byte) (value >>> 16);
        bytes[at + 2] = (byte) (value >>> 8);
        bytes[at + 3] = (byte) value;
    }

    // all 3 Store
    static void keepsBytesBeforeAPublication(byte[] bytes, Object holder) {
        bytes[1] = 1;
        sink = holder;
        bytes[0] = 2;
    }

    // all 3 Store
    void keepsAStoreBeforeAPublication(Object holder) {
        plain = 1;
        sink = holder;
        plain = 2;
    }

    // loop 0 BoundsCheck
    static void countsWithAnOffset(int[] numbers, int count) {
        for (int i = 0; i + 1 < count; i += 2) {
            numbers[i] = numbers[i + 1];
        }
    }

    // loop 0 BoundsCheck
    static void countsAtTheBottom(int[] numbers, int count) {
        int i = 0;
        do {
            numbers[i] = i;
        } while (++i < count);
    }

    // all 0 Convert
    static float staysInSinglePrecision(float x) {
        return (float) (x * 0.5);
    }

    // all 2 Convert
    static float needsDoublePrecision(float x) {
        return (float) (x * 0.1);
    }

    // all 1 BoundsCheck; all 0 Or; all 0 ReverseBytes
    static int unpacksBytes(byte[] bytes) {
        return bytes[4] & 255 | (bytes[5] & 255) << 8 | (bytes[6] & 255) << 16 | bytes[7] << 24;
    }

    // all 1 Or
    static int readsAByteOnce(byte[] bytes) {
        int first = bytes[0];
        return (first & 255 | (bytes[1] & 255) << 8) * first;
    }

    // all 3 BoundsCheck
    static int keepsChecksBehindACall(int[] numbers, int at) {
        int sum = numbers[at] + numbers[at + 1];
        opaque(null);
        return sum + numbers[at + 2];
    }

    // all 0 Mul; all 1 Return 42
    static int foldsConstants() {
        int six = 6;
        return six * 7;
    }

    // all 1 Mul
    static int numbersValues(int a, int b) {
        return a * b + b * a;
    }

    // all 0 = Div; all 0 Guard
    static int dividesByMultiplying(int a) {
        return a / 7;
    }

    // all 1 = Div; all 1 DivisionByZero
    static int checksADivisor(int a, int b) {
        return a / b;
    }

    // all 1 If
    static int decidesByRange(int a) {
        return a > 10 ? (a > 5 ? 1 : opaque(a)) : opaque(2);
    }

    // all 1 If
    static int threadsAFlag(int a) {
        boolean found = false;
        if (a > 10) {
            opaque(a);
            found = true;
        }
        return found ? opaque(1) : opaque(2);
    }

    // all 2 If
    static int respectsOverflow(int a) {
        return a > 10 ? (a + 1 > 10 ? 1 : opaque(a)) : opaque(2);
    }

    static int opaque(int value) {
        return value;
    }

    // all 1 Load; all 1 NullCheck
    static int reusesALoad(Passes p) {
        int first = p.plain;
        p.other = 1;
        return first + p.plain;
    }

    // all 2 Load
    static int reloadsAfterAnAliasingStore(Passes p, Passes q) {
        int first = p.plain;
        q.plain = 1;
        return first + p.plain;
    }

    // all 3 Load
    static int reloadsAfterAVolatileRead(Passes p) {
        return p.plain + p.flag + p.plain;
    }

    // all 1 Store
    void dropsAnOverwrittenStore(int a) {
        plain = a;
        plain += 2;
    }

    // all 3 Store
    void keepsAStoreThatCanBeSeen(int a, Passes p) {
        plain = a;
        int seen = p.plain;
        plain = seen;
        opaque(a);
        plain = 0;
    }

    // all 0 TypeCheck
    static int dropsACastAfterItsTest(Object object) {
        return object instanceof Point ? ((Point) object).x : 0;
    }

    // all 0 New; all 0 Load; all 0 Monitor
    static int replacesAnObject(int a, int b) {
        Point point = new Point(a, b);
        synchronized (point) {
            if (a > b) {
                point.x = opaque(a);
            }
        }
        return point.x + point.y;
    }

    // all 0 New
    static int carriesFieldsAroundALoop(int count) {
        Point sum = new Point(0, 0);
        sum.next = new Point(1, 2);
        for (int i = 0; i < count; i++) {
            sum.x += i;
        }
        return sum.x + sum.next.y;
    }

    // all 0 New
    static int mergesTwoObjects(int a) {
        Point point = a > 0 ? new Point(a, opaque(1)) : new Point(2, a);
        return point.x * point.y;
    }

    // all 0 New
    static int replacesEachObjectOfALoop(int count) {
        Point point = new Point(0, 1);
        for (int i = 0; i < count; i++) {
            point = new Point(point.y, point.x + point.y);
        }
        return point.x;
    }

    // loop 1 New
    static int keepsTheLinksOfAList(int count) {
        Point list = new Point(0, 1);
        for (int i = 1; i < count; i *= 2) {
            Point head = new Point(i, i);
            head.next = list;
            list = head;
        }
        return list.next.next.x;
    }

    // all 1 New
    static int keepsAnEscapingObject(int a) {
        Point point = new Point(a, a);
        sink = point;
        return point.x;
    }

    // all 0 NewArray
    static int replacesASmallArray(int a, int b) {
        int[] pair = {a, b};
        return pair[0] * pair[1];
    }

    // all 1 New; all 1 Initializing
    static Point sparesAFirstStoreItsBarrier(Point next) {
        Point point = new Point(1, 2);
        point.next = next;
        return point;
    }

    // loop 0 Guard; loop 0 Field
    int hoistsInvariants(int[] values, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += values[i + other] * plain;
        }
        return sum;
    }

    // loop 1 Load(Int Field
    int keepsALoadThatTheLoopMayChange(Passes p, int count) {
        int sum = 0;
        for (int i = 1; i < count; i *= 2) {
            sum += plain;
            p.plain = i;
        }
        return sum;
    }

    // loop 1 Load(Int Field
    static int keepsALoadBehindItsTypeTest(Object object, int count) {
        int sum = object.hashCode();
        for (int i = 1; i < count; i *= 2) {
            if (object instanceof Point) {
                sum += ((Point) object).x;
            }
        }
        return sum;
    }

    // loop 2 BoundsCheck
    static int keepsAnIndirectCheck(int[] values, int[] indices, int count) {
        int sum = 0;
        for (int i = 1; i < count; i *= 2) {
            sum += values[indices[i]];
        }
        return sum;
    }

    // loop 0 Guard
    static void checksTwoCountersOnce(int[] from, long[] to, int start, int count) {
        for (int i = 0, j = start; i != count; i++) {
            to[j] = from[i];
            j += 2;
        }
    }

    // loop 0 BoundsCheck
    static void countsToWhereTwoCountersMeet(int[] values, int from, int to) {
        for (int i = from, j = to; i < j; i++, j--) {
            values[i] = values[j] / 3;
        }
    }

    // loop 2 BoundsCheck
    static void keepsChecksWhereCountersMayWrapAround(int[] values, int from, int to) {
        for (int i = from, j = to; i <= j; i++, j--) {
            values[i] = values[j] / 3;
        }
    }

    // loop 1 BoundsCheck
    static int keepsACheckThatABranchShields(int[] values) {
        int sum = 0;
        for (int i = 0; i < values.length; i++) {
            if (i != 7) {
                sum += values[i + 2] / 3;
            }
        }
        return sum;
    }

    // all 0 Poll; all 0 Phi
    static long collapsesIdleLoops(int count) {
        long total = 0;
        for (int i = count; i > 0; i -= 3) {
            total += 5;
            for (int j = 0; j < count; j++) {}
        }
        return total;
    }

    // loop 1 Poll
    static void keepsALoopThatMayNeverEnd(int last) {
        for (int i = 0; i <= last; i += 100) {}
    }

    // all 1 MonitorEnter; all 1 MonitorExit
    void coarsensALock() {
        synchronized (this) {
            plain++;
        }
        synchronized (this) {
            other++;
        }
    }

    // loop 0 Load; all 3 Load(Int Element
    static int unrollsAFewKnownIterations(int[] values) {
        int sum = 0;
        for (int i = 0; i < 3; i++) {
            sum += values[i];
        }
        return sum;
    }

    // all 0 Poll
    static int sparesAShortLoopItsPoll(int value, int count) {
        for (int i = 0; i < (count & 255); i++) {
            value *= value;
        }
        return value;
    }

    // all 0 If; all 1 Select
    static int movesConditionally(int a, int b) {
        return a < b ? a + 1 : b;
    }

    // all 4 If; all 0 Select
    static int keepsBranchesThatRepeatATest(int a, int b) {
        b = a < 7 ? b * 3 : b + 1;
        b = a < 7 ? b * 5 : b + 2;
        b = a < 7 ? b * 7 : b + 3;
        b = a < 7 ? b * 9 : b + 4;
        return b;
    }

    // loop 2 Select; loop 2 If
    static int searchesWithoutGuessing(int[] values, int high, int key) {
        int low = 0;
        while (low <= high) {
            int middle = low + high >>> 1;
            if (values[middle] < key) {
                low = middle + 1;
            } else if (values[middle] > key) {
                high = middle - 1;
            } else {
                return middle;
            }
        }
        return -1;
    }

    // all 0 If; all 2 Load
    int selectsBetweenFields(int a) {
        return a < 0 ? plain : other;
    }

    // all 0 Select
    static int keepsALoadBehindItsNullTest(Point point) {
        return point != null ? point.x : 0;
    }

    // all 1 = Shr; all 0 Ushr
    static int halvesAnEvenNumberByShifting(int a) {
        return a % 2 == 0 ? opaque(a / 2) : 0;
    }

    // all 1 Ushr
    static int roundsAnOddNumberTowardsZero(int a) {
        return a % 2 != 0 ? opaque(a / 2) : 0;
    }

    // all 1 NullCheck; loop 0 NullCheck; loop 0 Load
    static int peelsInvariantChecksAfterATrap(Point point, int count) {
        int sum = 0;
        for (int i = 1; i < count; i *= 2) {
            sum += point.x;
        }
        return sum;
    }

    static int total(int... values) {
        int total = 0;
        for (int value : values) {
            total = 31 * total + opaque(value);
        }
        return total;
    }

    // all 0 NewArray; all 3 Call; loop 0 Call
    static int unrollsALoopOverVariableArguments(int a, int b) {
        return total(a, b, 7);
    }

    // all 1 Call
    static void keepsALongLoopRolled() {
        for (int i = 0; i < 9; i++) {
            opaque(i);
        }
    }

    // loop 0 Load; loop 2 Store
    void carriesFieldsInPhis(int count) {
        for (plain = 1; plain < count; plain *= 2) {
            other += plain;
        }
    }

    // loop 2 Load
    void reloadsAFieldAfterEachVolatileRead() {
        while (flag == 0) {
            plain *= 3;
        }
    }

    static final class Link {
        final Object content;
        Link next;

        Link(Object content) {
            this.content = content;
        }
    }

    // all 1 Initializing
    static Link allocatesAfterTheArguments(Object content, int a) {
        return new Link(opaque(a) > 0 ? content : sink);
    }

    // all 1 Initializing; all 2 Store
    static Link keepsTheBarriersOfAStoreAfterACall(Object content, Link next) {
        Link link = new Link(content);
        opaque(link);
        link.next = next;
        return link;
    }

    // all 1 filled
    static byte[] sparesACopyItsZeroing(byte[] bytes, int count) {
        return java.util.Arrays.copyOf(bytes, count);
    }

    // all 1 filled
    static String[] sparesReferencesTheirZeroing(String[] words) {
        return words.clone();
    }

    // all 0 Select
    static int branchesOnAReferent(java.lang.ref.WeakReference<Object> weak, Object key) {
        return weak.refersTo(key) ? opaque(1) : 0;
    }

    // all 1 Volatile
    void sharesAFence(Passes other) {
        other.flag = 1;
        flag = 2;
    }

    // all 3 Volatile
    void keepsAFenceBeforeALoad(Passes other) {
        other.flag = 1;
        flag = flag + 1;
    }

    // all 0 filled
    static byte[] zeroesWhatACopySkips(byte[] bytes, int count) {
        byte[] copy = new byte[count];
        System.arraycopy(bytes, 0, copy, 1, count - 1);
        return copy;
    }

    // all 0 Poll
    static int sparesOneCallThePoll(int a) {
        return a > 0 ? opaque(a) : opaque(1);
    }

    // all 1 Poll
    static int pollsWhereRecursionCouldBranch(int a) {
        return opaque(a) + opaque(1);
    }
}
