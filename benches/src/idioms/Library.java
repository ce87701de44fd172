package idioms;

import harness.Kernel;
import harness.Rng;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Collections, strings and the other everyday classes. */
final class Library {
    private static final String[] WORDS = new Rng(6).words(2000);
    private static final String TEXT = String.join(" ", Arrays.copyOf(WORDS, 300));
    private static final Pattern PATTERN = Pattern.compile("\\b([a-m]\\w*) (\\w+[aeiou])\\b");

    private static final class Item {
        final String name;
        final int price;

        Item(String name, int price) {
            this.name = name;
            this.price = price;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Item && ((Item) other).price == price && Objects.equals(((Item) other).name, name);
        }

        @Override
        public int hashCode() {
            return Objects.hash(name, price);
        }
    }

    static void addTo(Map<String, Kernel> all) {
        String fields = String.join(",", new Rng(2).words(500));
        all.put("tokens", rng -> new java.util.StringTokenizer(fields, ",-").countTokens());
        all.put("replacing", rng -> fields.replace("e,", "; ").replace("a", "aa").length());
        all.put("short-searches", rng -> shortSearches());
        String[] accented = Arrays.stream(WORDS).map(word -> word + '\u0101').toArray(String[]::new);
        all.put("mixed-comparisons", rng -> order(WORDS, accented, rng.below(100)));
        all.put("wide-comparisons", rng -> order(accented, accented, rng.below(100)));
        List<String> words = new ArrayList<>(Arrays.asList(WORDS).subList(0, 100));
        all.put("list-copies", Idioms.repeated(rng -> copies(words, WORDS[rng.below(200)])));
        all.put("array-list", Library::arrayList);
        all.put("tree-map", Library::treeMap);
        all.put("priority-queue", Library::priorityQueue);
        all.put("graph-search", Library::graphSearch);
        all.put("value-keys", rng -> new HashSet<>(items(rng)).size());
        all.put("comparators", Library::comparators);
        all.put("grouping", rng -> items(rng).stream().filter(item -> item.price > 100)
                .collect(Collectors.groupingBy(item -> item.name.length(), Collectors.summingInt(item -> item.price))).size());
        all.put("int-stream", rng -> IntStream.range(0, 20_000).filter(i -> i % 3 != 0).mapToLong(i -> (long) i * i).sum());
        all.put("short-streams", Library::shortStreams);
        all.put("concatenation", Library::concatenation);
        all.put("formatting", Library::formatting);
        all.put("matching", Library::matching);
        all.put("decimals", Library::decimals);
        all.put("byte-buffer", Library::byteBuffer);
        all.put("string-buffer", Library::stringBuffer);
        all.put("exact-overflow", Library::exactOverflow);
    }

    private static long order(String[] some, String[] others, int shift) {
        long sum = 0;
        for (int i = 0; i + shift < some.length; i++) {
            sum += some[i].compareTo(others[i + shift]) - others[i].compareTo(some[i + shift]) * 3;
        }
        return sum;
    }

    private static long copies(List<String> words, String wanted) {
        return words.toArray().length + words.toArray(new String[0]).length + (words.contains(wanted) ? 1 : 0);
    }

    private static List<Item> items(Rng rng) {
        List<Item> items = new ArrayList<>();
        for (int i = 0; i < 1000; i++) {
            items.add(new Item(WORDS[rng.below(WORDS.length)], rng.below(1000)));
        }
        return items;
    }

    private static long arrayList(Rng rng) {
        List<Integer> list = new ArrayList<>();
        for (int i = 0; i < 4000; i++) {
            list.add(rng.below(1000));
        }
        long sum = 0;
        for (int value : list) {
            sum += value;
        }
        for (int i = 1; i < list.size(); i++) {
            list.set(i - 1, list.get(i));
        }
        return sum + list.indexOf(-1);
    }

    private static long treeMap(Rng rng) {
        TreeMap<Integer, Integer> map = new TreeMap<>();
        for (int i = 0; i < 1000; i++) {
            map.merge(rng.below(700), 1, Integer::sum);
        }
        long sum = 0;
        for (Map.Entry<Integer, Integer> entry : map.tailMap(100).entrySet()) {
            sum += entry.getKey() * entry.getValue();
        }
        return sum;
    }

    private static long priorityQueue(Rng rng) {
        PriorityQueue<long[]> queue = new PriorityQueue<>((a, b) -> Long.compare(a[0], b[0]));
        long sum = 0;
        for (int i = 0; i < 2000; i++) {
            queue.add(new long[] {rng.below(1 << 20), i});
            sum += i % 2 == 0 ? 0 : queue.remove()[1];
        }
        return sum;
    }

    private static long graphSearch(Rng rng) {
        Map<Integer, List<Integer>> edges = new HashMap<>();
        for (int i = 0; i < 2000; i++) {
            edges.computeIfAbsent(i % 500, key -> new ArrayList<>()).add(rng.below(500));
        }
        Set<Integer> seen = new HashSet<>();
        ArrayDeque<Integer> work = new ArrayDeque<>(List.of(0));
        while (!work.isEmpty()) {
            for (int next : edges.get(work.poll())) {
                if (seen.add(next)) {
                    work.add(next);
                }
            }
        }
        return seen.size();
    }

    private static long comparators(Rng rng) {
        List<Item> items = items(rng);
        items.sort(Comparator.<Item>comparingInt(item -> item.price / 100).reversed().thenComparing(item -> item.name));
        return items.get(0).price;
    }

    private static long shortStreams(Rng rng) {
        long sum = 0;
        for (int i = 0; i < 500; i++) {
            Optional<String> found = List.of(WORDS[i], WORDS[i + 1], WORDS[rng.below(2000)]).stream()
                    .filter(word -> word.length() > 5).findFirst();
            sum += found.map(String::length).orElse(0);
        }
        return sum;
    }

    private static long concatenation(Rng rng) {
        long sum = 0;
        for (int i = 0; i < 1000; i++) {
            sum += new StringBuilder().append(WORDS[i]).append(':').append(rng.below(9999)).append("/x").toString().length();
            sum += (WORDS[i] + "=" + i).length();
        }
        return sum;
    }

    private static long formatting(Rng rng) {
        long sum = 0;
        for (int i = 0; i < 100; i++) {
            sum += String.format("%s: %5d, %.2f", WORDS[i], i, rng.fraction()).length();
            sum += (long) Double.parseDouble(Double.toString(rng.fraction() * 1000));
        }
        return sum;
    }

    private static long matching(Rng rng) {
        long sum = 0;
        for (Matcher matcher = PATTERN.matcher(TEXT); matcher.find(); ) {
            sum += matcher.group(2).length();
        }
        return sum;
    }

    private static long decimals(Rng rng) {
        BigDecimal sum = BigDecimal.ZERO;
        for (int i = 0; i < 2000; i++) {
            BigDecimal price = BigDecimal.valueOf(rng.below(99_999), 2).multiply(BigDecimal.valueOf(119, 2));
            sum = sum.add(price.setScale(2, java.math.RoundingMode.HALF_EVEN));
        }
        return sum.longValue();
    }

    private static long byteBuffer(Rng rng) {
        ByteBuffer buffer = ByteBuffer.allocate(26_000);
        for (int i = 0; i < 2000; i++) {
            buffer.putInt(i).putLong(rng.nextLong()).put((byte) i);
        }
        long sum = 0;
        for (buffer.flip(); buffer.hasRemaining(); ) {
            sum += buffer.getInt() + buffer.getLong() + buffer.get();
        }
        return sum;
    }

    private static long stringBuffer(Rng rng) {
        StringBuffer buffer = new StringBuffer();
        for (int i = 0; i < 2000; i++) {
            buffer.append(WORDS[i]).append(' ').append(',');
        }
        return buffer.toString().length();
    }

    private static long exactOverflow(Rng rng) {
        long sum = 0;
        for (int i = 0; i < 100; i++) {
            try {
                sum += Math.multiplyExact(rng.nextLong() >> 24, rng.nextLong() >> 32);
            } catch (ArithmeticException overflow) {
                sum++;
            }
        }
        return sum;
    }

    private static long shortSearches() {
        long sum = 0;
        for (String word : WORDS) {
            sum += word.indexOf('e') + word.indexOf("ab");
        }
        return sum;
    }
}
