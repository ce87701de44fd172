package idioms;

import harness.Kernel;
import harness.Rng;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Scanners, parsers, interpreters and encoders. */
final class Languages {
    private static final String[] NAMES = new Rng(3).words(16);
    private static final String[] SOURCES = new String[64];
    private static final int[] PROGRAM = Idioms.numbers(new Rng(5), 200, 8);

    static {
        Rng rng = new Rng(4);
        java.util.Arrays.setAll(SOURCES, i -> source(rng, 8));
    }

    static void addTo(Map<String, Kernel> all) {
        Expression[] trees = new Expression[SOURCES.length];
        java.util.Arrays.setAll(trees, i -> new Parser(SOURCES[i]).sum());
        Map<String, Long> variables = new HashMap<>();
        for (String name : NAMES) {
            variables.put(name, (long) name.hashCode());
        }
        all.put("scanner", rng -> scan(SOURCES[rng.below(64)]).size());
        all.put("parser", rng -> new Parser(SOURCES[rng.below(64)]).sum().value(variables));
        all.put("tree-walker", rng -> trees[rng.below(64)].value(variables) + trees[rng.below(64)].value(variables));
        all.put("stack-machine", rng -> new Machine().run(PROGRAM, rng.below(100)));
        all.put("varints", Languages::varints);
        all.put("escaping", rng -> escape(SOURCES[rng.below(64)]).length());
        all.put("state-machine", rng -> countWords(SOURCES[rng.below(64)]));
    }

    private static String source(Rng rng, int depth) {
        if (depth == 0) {
            return rng.below(2) == 0 ? NAMES[rng.below(16)] : Integer.toString(rng.below(1000));
        }
        return "(" + source(rng, depth - 1) + " " + "+-*".charAt(rng.below(3)) + " " + source(rng, depth - 1) + ")";
    }

    private static List<String> scan(String text) {
        List<String> tokens = new ArrayList<>();
        for (int at = 0; at < text.length(); ) {
            int start = at++;
            if (Character.isLetterOrDigit(text.charAt(start))) {
                while (at < text.length() && Character.isLetterOrDigit(text.charAt(at))) {
                    at++;
                }
            }
            if (!Character.isWhitespace(text.charAt(start))) {
                tokens.add(text.substring(start, at));
            }
        }
        return tokens;
    }

    private interface Expression {
        long value(Map<String, Long> variables);
    }

    private static final class Parser {
        private final char[] text;
        private int at;

        Parser(String text) {
            this.text = (text + ";").toCharArray();
        }

        private boolean accept(char expected) {
            while (text[at] == ' ') {
                at++;
            }
            if (text[at] != expected) {
                return false;
            }
            at++;
            return true;
        }

        Expression sum() {
            Expression left = product();
            if (accept('+')) {
                Expression right = sum();
                return variables -> left.value(variables) + right.value(variables);
            }
            if (accept('-')) {
                Expression right = sum();
                return variables -> left.value(variables) - right.value(variables);
            }
            return left;
        }

        private Expression product() {
            Expression left = atom();
            if (!accept('*')) {
                return left;
            }
            Expression right = product();
            return variables -> left.value(variables) * right.value(variables);
        }

        private Expression atom() {
            if (accept('(')) {
                Expression inner = sum();
                accept(')');
                return inner;
            }
            int start = at;
            while (Character.isLetterOrDigit(text[at])) {
                at++;
            }
            String word = new String(text, start, at - start);
            if (Character.isDigit(text[start])) {
                long number = Long.parseLong(word);
                return variables -> number;
            }
            return variables -> variables.get(word);
        }
    }

    private static final class Machine {
        private final long[] stack = new long[256];
        private int top;
        private int next;

        private void push(long value) {
            stack[top++] = value;
        }

        private long pop() {
            return top == 0 ? 1 : stack[--top];
        }

        long run(int[] program, int input) {
            for (int round = 0; round < 100; round++) {
                for (next = 0, top = 0; next < program.length; ) {
                    switch (program[next++]) {
                        case 0: push(input); break;
                        case 1: push(round); break;
                        case 2: push(pop() + pop()); break;
                        case 3: push(pop() * pop()); break;
                        case 4: push(-pop()); break;
                        case 5: push(next); break;
                        case 6: input += (int) pop(); break;
                        default: next++;
                    }
                }
            }
            return input;
        }
    }

    private static final class Buffer {
        private byte[] bytes = new byte[64];
        private int size;
        private int read;

        void put(int value) {
            if (size == bytes.length) {
                bytes = java.util.Arrays.copyOf(bytes, 2 * size);
            }
            bytes[size++] = (byte) value;
        }

        int take() {
            return bytes[read++];
        }
    }

    private static long varints(Rng rng) {
        Buffer buffer = new Buffer();
        for (int i = 0; i < 3000; i++) {
            long value = rng.nextLong() >>> 30;
            for (; value > 127; value >>>= 7) {
                buffer.put((int) value | 128);
            }
            buffer.put((int) value);
        }
        long sum = 0;
        while (buffer.read < buffer.size) {
            int shift = 0;
            int part;
            do {
                part = buffer.take();
                sum += (part & 127L) << shift;
                shift += 7;
            } while (part < 0);
        }
        return sum;
    }

    private static String escape(String text) {
        StringBuilder out = new StringBuilder();
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            switch (c) {
                case '(': out.append("&lpar;"); break;
                case '*': out.append('\\').append(c); break;
                default: out.append(c);
            }
        }
        return out.toString();
    }

    private enum State { SPACE, WORD, NUMBER }

    private static long countWords(String text) {
        State state = State.SPACE;
        long count = 0;
        for (char c : text.toCharArray()) {
            switch (state) {
                case SPACE: state = c >= 'a' ? State.WORD : c >= '0' ? State.NUMBER : state; break;
                case WORD: state = c >= 'a' ? state : State.SPACE; count += 2; break;
                default: state = c >= '0' ? state : State.SPACE; count++;
            }
        }
        return count;
    }
}
