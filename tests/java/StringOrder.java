// modes: -Xmixed
// flags: -Xbatch -XX:CompileThreshold=100
import java.util.Random;

/** Strings of either encoding, and of any length and common prefix, are compared and searched by their characters. */
public class StringOrder {
    static String word(Random random) {
        char[] chars = new char[random.nextInt(random.nextBoolean() ? 20 : 200)];
        int kinds = random.nextBoolean() ? 3 : 5;
        for (int i = 0; i < chars.length; i++) {
            chars[i] = random.nextInt(chars.length < 20 ? 3 : chars.length) > 0 ? 'a' : "\0b\u00ff\u0161\uff61".charAt(random.nextInt(kinds));
        }
        return new String(chars);
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        for (int round = 0; round < 100_000; round++) {
            String a = word(random);
            String b = word(random);
            int expected = a.length() - b.length();
            for (int i = Math.min(a.length(), b.length()) - 1; i >= 0; i--) {
                expected = a.charAt(i) == b.charAt(i) ? expected : a.charAt(i) - b.charAt(i);
            }
            Check.equal(expected, order(a, b));
            int place = 0;
            while (place < a.length() && !a.startsWith("\0b", place)) place++;
            Check.equal(place < a.length() ? place : -1, find(a));
        }
    }

    static int find(String text) {
        return text.indexOf("\0b");
    }

    static int order(String a, String b) {
        return a.compareTo(b);
    }
}
