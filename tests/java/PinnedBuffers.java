// collectors: all
// modes: -Xmixed
// flags: -Xmx64m

import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Threads that keep arrays pinned in native code never make another's allocation fail. */
public class PinnedBuffers {
    static volatile boolean done;

    static void compress(int seed) {
        byte[] text = new byte[20_000];
        new Random(seed).nextBytes(text);
        Deflater deflater = new Deflater();
        Inflater inflater = new Inflater();
        do {
            byte[] packed = new byte[21_000];
            byte[] unpacked = new byte[text.length];
            deflater.reset();
            deflater.setInput(text.clone());
            deflater.finish();
            inflater.reset();
            inflater.setInput(packed, 0, deflater.deflate(packed));
            try {
                inflater.inflate(unpacked);
            } catch (java.util.zip.DataFormatException damaged) {
                throw new AssertionError(damaged);
            }
            Check.that(Arrays.equals(text, unpacked), "the text survives");
        } while (!done);
    }

    public static void main(String[] args) {
        List<CompletableFuture<Void>> compressors = new ArrayList<>();
        for (int i = 0; i < 32; i++) {
            int seed = i;
            compressors.add(CompletableFuture.runAsync(() -> compress(seed), task -> new Thread(task).start()));
        }
        try {
            List<SoftReference<byte[]>> cache = new ArrayList<>();
            for (int i = 0; i < 40; i++) cache.add(new SoftReference<>(new byte[(2 + i % 5) << 20]));
            Check.that(cache.get(0).get() == null, "the cache has given way");
        } finally {
            done = true;
        }
        compressors.forEach(CompletableFuture::join);
    }
}
