package idioms;

import harness.Kernel;
import harness.Rng;
import java.util.Arrays;
import java.util.Map;

/** Searching, sorting, dynamic programming and data structures of the program's own. */
final class Algorithms {
    private static final int[] SORTED = Idioms.numbers(new Rng(1), 8192, 1 << 20);
    private static final String[] WORDS = new Rng(2).words(2000);

    static {
        Arrays.sort(SORTED);
    }

    static void addTo(Map<String, Kernel> all) {
        all.put("binary-search", Algorithms::searches);
        all.put("quicksort", rng -> quicksort(Idioms.numbers(rng, 2000, 1 << 20), 0, 1999));
        all.put("merge-sort", rng -> mergeSort(Idioms.numbers(rng, 2000, 1 << 20), new int[2000], 0, 2000));
        all.put("insertion-sort", rng -> insertionSort(Idioms.numbers(rng, 500, 1 << 20)));
        all.put("heapsort", rng -> heapsort(Idioms.numbers(rng, 1000, 1 << 20)));
        all.put("heapsort-again", rng -> heapsort(Idioms.numbers(new Rng(3), 1000, 1 << 20)));
        all.put("two-pointers", rng -> widestBasin(Idioms.numbers(rng, 10_000, 1 << 12)));
        int[] heights = Idioms.numbers(new Rng(3), 4096, 1 << 12);
        all.put("two-pointers-again", Idioms.repeated(rng -> widestBasin(heights)));
        all.put("pair-sums", Idioms.repeated(rng -> pairs(SORTED, rng.below(1 << 20) + (1 << 19))));
        all.put("pair-sums-again", Idioms.repeated(rng -> pairs(SORTED, 1 << 20)));
        all.put("edit-distance", rng -> editDistance(sentence(rng), sentence(rng)));
        all.put("knapsack", rng -> knapsack(Idioms.numbers(rng, 50, 100)));
        all.put("queens", rng -> queens(new int[7], 0));
        all.put("permutations", rng -> permutations(new int[] {0, 1, 2, 3, 4, 5, 6}, 0));
        all.put("open-hashing", Algorithms::openHashing);
        all.put("search-tree", Algorithms::searchTree);
        all.put("trie", Algorithms::trie);
        all.put("union-find", Algorithms::unionFind);
    }

    private static long searches(Rng rng) {
        long sum = 0;
        for (int i = 0; i < 2000; i++) {
            sum += Arrays.binarySearch(SORTED, rng.below(1 << 20));
        }
        return sum;
    }

    private static void swap(int[] values, int a, int b) {
        int kept = values[a];
        values[a] = values[b];
        values[b] = kept;
    }

    private static int quicksort(int[] values, int low, int high) {
        if (low < high) {
            int pivot = values[high];
            int split = low;
            for (int i = low; i < high; i++) {
                if (values[i] < pivot) {
                    swap(values, i, split++);
                }
            }
            swap(values, split, high);
            quicksort(values, low, split - 1);
            quicksort(values, split + 1, high);
        }
        return values[0];
    }

    private static int heapsort(int[] values) {
        for (int i = values.length / 2 - 1; i >= 0; i--) {
            sink(values, i, values.length);
        }
        for (int end = values.length - 1; end > 0; end--) {
            swap(values, 0, end);
            sink(values, 0, end);
        }
        return values[7];
    }

    private static void sink(int[] heap, int parent, int end) {
        for (int child = 2 * parent + 1; child < end; parent = child, child = 2 * child + 1) {
            if (child + 1 < end && heap[child] < heap[child + 1]) {
                child++;
            }
            if (heap[parent] >= heap[child]) {
                return;
            }
            swap(heap, parent, child);
        }
    }

    private static long widestBasin(int[] heights) {
        int best = 0;
        for (int left = 0, right = heights.length - 1; left < right; ) {
            best = Math.max(best, Math.min(heights[left], heights[right]) * (right - left));
            if (heights[left] < heights[right]) {
                left++;
            } else {
                right--;
            }
        }
        return best;
    }

    private static long pairs(int[] sorted, int wanted) {
        int pairs = 0;
        for (int left = 0, right = sorted.length - 1; left < right; ) {
            int sum = sorted[left] + sorted[right];
            if (sum == wanted) {
                pairs++;
            }
            if (sum < wanted) {
                left++;
            } else {
                right--;
            }
        }
        return pairs;
    }

    private static int mergeSort(int[] values, int[] spare, int from, int to) {
        if (to - from > 1) {
            int middle = (from + to) / 2;
            mergeSort(values, spare, from, middle);
            mergeSort(values, spare, middle, to);
            int left = from;
            int right = middle;
            int out = from;
            while (left < middle && right < to) {
                spare[out++] = values[left] <= values[right] ? values[left++] : values[right++];
            }
            while (left < middle) {
                spare[out++] = values[left++];
            }
            System.arraycopy(spare, from, values, from, out - from);
        }
        return values[0];
    }

    private static int insertionSort(int[] values) {
        for (int i = 1; i < values.length; i++) {
            int value = values[i];
            int j = i - 1;
            for (; j >= 0 && values[j] > value; j--) {
                values[j + 1] = values[j];
            }
            values[j + 1] = value;
        }
        return values[0];
    }

    private static String sentence(Rng rng) {
        StringBuilder text = new StringBuilder();
        while (text.length() < 120) {
            text.append(WORDS[rng.below(WORDS.length)]);
        }
        return text.substring(0, 120);
    }

    private static int editDistance(String a, String b) {
        int[][] costs = new int[a.length() + 1][b.length() + 1];
        for (int i = 0; i <= a.length(); i++) {
            for (int j = 0; j <= b.length(); j++) {
                if (i == 0 || j == 0) {
                    costs[i][j] = i + j;
                } else {
                    int change = costs[i - 1][j - 1] + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                    costs[i][j] = Math.min(change, Math.min(costs[i - 1][j], costs[i][j - 1]) + 1);
                }
            }
        }
        return costs[a.length()][b.length()];
    }

    private static int knapsack(int[] weights) {
        int[] best = new int[1001];
        for (int weight : weights) {
            for (int room = 1000; room >= weight; room--) {
                if (best[room - weight] + (weight ^ 21) > best[room]) {
                    best[room] = best[room - weight] + (weight ^ 21);
                }
            }
        }
        return best[1000];
    }

    private static boolean isSafe(int[] columns, int row, int column) {
        for (int other = 0; other < row; other++) {
            if (columns[other] == column || Math.abs(columns[other] - column) == row - other) {
                return false;
            }
        }
        return true;
    }

    private static int queens(int[] columns, int row) {
        int solutions = row == columns.length ? 1 : 0;
        for (int column = 0; column < columns.length && row < columns.length; column++) {
            if (isSafe(columns, row, column)) {
                columns[row] = column;
                solutions += queens(columns, row + 1);
            }
        }
        return solutions;
    }

    private static long permutations(int[] values, int fixed) {
        if (fixed == values.length) {
            return values[0] * values[3];
        }
        long sum = 0;
        for (int i = fixed; i < values.length; i++) {
            swap(values, fixed, i);
            sum += permutations(values, fixed + 1);
            swap(values, fixed, i);
        }
        return sum;
    }

    private static final class Counts {
        private int[] keys = new int[16];
        private int[] counts = new int[16];
        private int size;

        void add(int key, int count) {
            int slot = key * 0x61c88647 >>> 8 & keys.length - 1;
            while (keys[slot] != 0 && keys[slot] != key) {
                slot = (slot + 1) % keys.length;
            }
            counts[slot] += count;
            if (keys[slot] == 0) {
                keys[slot] = key;
                if (++size * 2 > keys.length) {
                    grow();
                }
            }
        }

        private void grow() {
            int[] oldKeys = keys;
            int[] oldCounts = counts;
            keys = new int[2 * oldKeys.length];
            counts = new int[keys.length];
            size = 0;
            for (int i = 0; i < oldKeys.length; i++) {
                if (oldKeys[i] != 0) {
                    add(oldKeys[i], oldCounts[i]);
                }
            }
        }
    }

    private static long openHashing(Rng rng) {
        Counts table = new Counts();
        for (int i = 0; i < 8000; i++) {
            table.add(1 + rng.below(1500), 1);
        }
        return table.size;
    }

    private static final class Node {
        final int key;
        Node left;
        Node right;
        int height = 1;

        Node(int key) {
            this.key = key;
        }
    }

    private static int height(Node node) {
        return node == null ? 0 : node.height;
    }

    private static Node insert(Node node, int key) {
        if (node == null) {
            return new Node(key);
        }
        if (key < node.key) {
            node.left = insert(node.left, key);
        } else if (key > node.key) {
            node.right = insert(node.right, key);
        }
        node.height = 1 + Math.max(height(node.left), height(node.right));
        return node;
    }

    private static long searchTree(Rng rng) {
        Node root = null;
        for (int i = 0; i < 1000; i++) {
            root = insert(root, rng.below(5000));
        }
        return root.height;
    }

    private static final class Trie {
        final Trie[] children = new Trie[32];
        int count;
    }

    private static long trie(Rng rng) {
        Trie root = new Trie();
        long sum = 0;
        for (int i = 0; i < 1000; i++) {
            Trie node = root;
            for (char letter : WORDS[rng.below(200)].toCharArray()) {
                if (node.children[letter & 31] == null) {
                    node.children[letter & 31] = new Trie();
                }
                node = node.children[letter & 31];
            }
            sum += ++node.count;
        }
        return sum;
    }

    private static int find(int[] parents, int member) {
        return parents[member] == member ? member : (parents[member] = find(parents, parents[member]));
    }

    private static long unionFind(Rng rng) {
        int[] parents = new int[2000];
        Arrays.setAll(parents, i -> i);
        for (int i = 0; i < 4000; i++) {
            parents[find(parents, rng.below(2000))] = find(parents, rng.below(2000));
        }
        return find(parents, 0);
    }
}
