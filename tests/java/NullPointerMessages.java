/** A NullPointerException says what failed and what was null. */
public class NullPointerMessages {
    static NullPointerMessages shared;
    NullPointerMessages next;
    int[][] rows = new int[2][];
    long count;

    static String nothing(Object object, StringBuilder[] builders) {
        return null;
    }

    static void expect(String message, Check.Action action) {
        Check.equal(message, Check.raises(NullPointerException.class, action).getMessage());
    }

    public static void main(String[] args) {
        var node = new NullPointerMessages();
        int row = args.length + 1;
        expect("Cannot read field \"next\" because \"node.next\" is null", () -> node.next.next.count++);
        expect("Cannot assign field \"count\" because \"NullPointerMessages.shared\" is null", () -> shared.count = 1);
        expect("Cannot store to int array because \"node.rows[row]\" is null", () -> node.rows[row][0] = 1);
        expect("Cannot read the array length because \"node.rows[0]\" is null", () -> node.count = node.rows[0].length);
        expect("Cannot invoke \"String.length()\" because the return value of "
                + "\"NullPointerMessages.nothing(Object, StringBuilder[])\" is null", () -> nothing(node, null).length());
        expect("Cannot throw exception because \"null\" is null", () -> { throw null; });
        expect("Cannot enter synchronized block because \"node.next\" is null", () -> { synchronized (node.next) {} });
        expect("Cannot invoke \"Object.hashCode()\"", () -> (row > 0 ? shared : node).hashCode());
        expect(null, () -> { throw new NullPointerException(); });
    }
}
