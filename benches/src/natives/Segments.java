package natives;

import static java.lang.foreign.MemoryLayout.PathElement.groupElement;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import harness.Kernel;
import harness.Rng;
import harness.Size;
import java.lang.foreign.Arena;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Memory segments: loops, records, random access and short-lived arenas. Arguments: SIZE NAME. */
public final class Segments {
    static final MemoryLayout RECORD =
            MemoryLayout.structLayout(JAVA_LONG.withName("key"), JAVA_INT.withName("count"), JAVA_INT.withName("flags"));
    static final VarHandle KEY = RECORD.arrayElementVarHandle(groupElement("key"));
    static final VarHandle COUNT = RECORD.arrayElementVarHandle(groupElement("count"));
    static final int BYTES = 1 << 18;

    static long loops(MemorySegment numbers, int seed) {
        for (int i = 0; i < BYTES / 4; i++) {
            numbers.setAtIndex(JAVA_INT, i, seed + i);
        }
        long sum = 0;
        for (long offset = 0; offset < numbers.byteSize(); offset += 4) {
            sum += numbers.get(JAVA_INT, offset);
        }
        return sum;
    }

    static long records(MemorySegment records, int seed) {
        long sum = 0, count = records.byteSize() / RECORD.byteSize();
        for (long i = 0; i < count; i++) {
            KEY.set(records, 0L, i, seed * i);
            COUNT.set(records, 0L, i, seed);
        }
        for (long i = 0; i < count; i++) {
            sum += (long) KEY.get(records, 0L, i) ^ (int) COUNT.get(records, 0L, i);
        }
        return sum;
    }

    static long scattered(MemorySegment table, Rng rng) {
        table.fill((byte) 0);
        long sum = 0, key = rng.below(1000);
        for (int i = 0; i < 20_000; i++) {
            key = key * 6364136223846793005L + 1442695040888963407L;
            long offset = key >>> 49 << 3, old = table.get(JAVA_LONG, offset);
            table.set(JAVA_LONG, offset, old + key);
            sum += old;
        }
        return sum;
    }

    static long temporary(int seed) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment text = arena.allocateFrom("/var/lib/application/data.db"), copy = arena.allocate(64);
            copy.copyFrom(text).set(JAVA_BYTE, seed & 15, (byte) 0);
            return copy.getString(0).length();
        }
    }

    public static void main(String[] args) throws Exception {
        try (Arena arena = Arena.ofShared()) {
            MemorySegment memory = arena.allocate(BYTES, 8);
            Kernel.run(new Size(args).work(2000), switch (args[1]) {
                case "loops" -> rng -> loops(memory, rng.below(1000));
                case "records" -> rng -> records(memory, rng.below(1000));
                case "scattered" -> rng -> scattered(memory, rng);
                case "arenas" -> Jni.times(1000, Segments::temporary);
                default -> throw new IllegalArgumentException(args[1]);
            });
        }
    }
}
