package wide;

import static wide.Operations.times;

import harness.Kernel;
import harness.Rng;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** Arrays, buffers, numbers and text. */
final class Data {
    private static final class Point implements Cloneable {
        long x = 1;
        Object label = "p";

        Point copy() throws CloneNotSupportedException {
            return (Point) clone();
        }
    }

    private static long fill(ByteBuffer buffer, Rng rng) {
        for (buffer.clear(); buffer.remaining() >= 13; ) {
            buffer.putLong(rng.nextLong()).putInt(7).put((byte) 1);
        }
        long sum = 0;
        for (buffer.flip(); buffer.hasRemaining(); ) {
            sum += buffer.getLong() + buffer.getInt() + buffer.get();
        }
        return sum;
    }

    static void addTo(Map<String, Kernel> all) {
        all.put("multi-arrays", times(200, rng -> new int[3 + rng.below(4)][4][5][2].length));
        all.put("huge-arrays", rng -> new long[100_000 + rng.below(100_000)].length);
        Point point = new Point();
        String[] words = new Rng(1).words(40);
        Object[] sink = new Object[4];
        all.put("clone", times(1000, rng -> {
            sink[0] = point.copy();
            sink[1] = words.clone();
            sink[2] = Arrays.copyOf(words, 1 + rng.below(20), Object[].class);
            return Arrays.asList(Arrays.copyOf(words, 5, Object[].class)).toArray(new String[0]).length;
        }));
        ByteBuffer heap = ByteBuffer.allocate(1 << 16);
        ByteBuffer direct = ByteBuffer.allocateDirect(1 << 16);
        all.put("buffers", rng -> fill(heap, rng) + fill(direct, rng) + direct.clear().put(heap.clear()).position());
        int[] ints = new int[4096], sameInts = ints.clone();
        long[] longs = new long[2048];
        all.put("buffer-views", times(50, rng -> {
            int length = rng.below(longs.length >> rng.below(6));
            direct.clear().asLongBuffer().put(longs, 0, length);
            return direct.asIntBuffer().get(ints, 0, length).position();
        }));
        all.put("array-equality", times(200, rng -> {
            int length = rng.below(ints.length >> rng.below(6));
            return Arrays.equals(ints, 0, length, sameInts, 0, length) ? length : 0;
        }));
        Object[] mixed = Arrays.copyOf(new Rng(1).words(1000), 1000, Object[].class);
        all.put("typed-copies", times(50, rng -> Arrays.copyOf(mixed, rng.below(mixed.length), String[].class).length));
        String page = "\u20ac " + String.join(" ", new Rng(1).words(500)) + " \u00e9t\u00e9 \u0436\u0443\u043a";
        all.put("wide-search", times(100, rng -> page.indexOf(rng.below(2) == 0 ? "\u00e9t" : "\u0443\u043a", rng.below(page.length()))));
        all.put("serialization", rng -> {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
                out.writeObject(new ArrayList<>(List.of(words, new TreeMap<>(Map.of(1, 2.0, 3, 4L)), BigDecimal.TEN)));
            }
            return ((List<?>) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject()).size();
        });
        all.put("big-decimal", times(50, rng -> BigDecimal.valueOf(rng.nextLong(), 5).pow(3)
                .divide(BigDecimal.valueOf(7 + rng.below(1000)), MathContext.DECIMAL128).toString().length()));
        all.put("math", times(1000, rng -> {
            double x = 1 + rng.fraction();
            return Math.round(Math.sin(x) + Math.log(x) + Math.exp(x) + Math.pow(x, 1.7) + Math.floor(x) + x % 0.3);
        }));
        all.put("formatting", times(30, rng -> String.format("%d %s %.2f", rng.below(9999), words[3], rng.fraction()).length()));
        Pattern pattern = Pattern.compile("(\\w+)e(\\w*)\\s[a-m]+");
        String text = String.join(" ", words);
        all.put("regex", times(3, rng -> pattern.matcher(text).results().count()));
        byte[] bytes = text.repeat(10).getBytes();
        all.put("base64", times(20, rng -> Base64.getDecoder().decode(Base64.getEncoder().encode(bytes)).length));
        all.put("sorted-maps", rng -> {
            TreeMap<Integer, String> map = new TreeMap<>();
            for (int i = 0; i < 1000; i++) {
                map.put(rng.below(2000), words[i % words.length]);
            }
            return map.headMap(1000).size();
        });
    }
}
