// collectors: -XX:+UseParallelGC -XX:+UseConcMarkSweepGC -XX:+UseG1GC
// flags: -Xmx8m -Xss256k -XX:CollectEvery=40 -XX:FullCollectEvery=60 -XX:+VerifyAfterGC -XX:MaxTenuringThreshold=1

import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Moves the only references to objects around by every route, while young pauses and markings run. */
public class HeapBarriers {
    static final int COUNT = 200;

    static final class Box {
        String text;
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        String[] texts = new String[COUNT];
        Arrays.setAll(texts, i -> "text " + i);
        AtomicReferenceArray<String> atomic = new AtomicReferenceArray<>(1);
        Box box = new Box();
        var field = Box.class.getDeclaredField("text");

        for (int step = 0; step < 40_000; step++) {
            int i = random.nextInt(COUNT);
            switch (random.nextInt(7)) {
                case 0 -> texts[i] = new String(texts[i].toCharArray());
                case 1 -> texts = texts.clone();
                case 2 -> {
                    String[] aside = Arrays.copyOfRange(texts, i, COUNT);
                    System.arraycopy(new String[COUNT], 0, texts, i, aside.length);
                    System.arraycopy(aside, 0, texts, i, aside.length);
                }
                case 3 -> {
                    Check.that(atomic.compareAndSet(0, null, texts[i]), "the cell was empty");
                    texts[i] = "other " + step;
                    texts[i] = atomic.getAndSet(0, null);
                }
                case 4 -> {
                    field.set(box, texts[i]);
                    texts[i] = "other " + step;
                    texts[i] = box.text;
                    box.text = null;
                }
                case 5 -> texts[i] = ("text " + i).intern();
                default -> {
                    WeakReference<String> weak = new WeakReference<>(texts[i]);
                    texts[i] = "other " + step;
                    String kept = weak.get();
                    texts[i] = kept != null ? kept : "text " + i;
                }
            }
            Check.equal("text " + i, texts[i]);
        }
    }
}
