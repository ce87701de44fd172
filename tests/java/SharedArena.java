// since: 21
// flags: --enable-preview

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;

/** A shared arena closes under threads that use it, and beside a thread that never stops using another. */
public class SharedArena {
    /** So large that freeing unmaps it, and a late access is a crash. */
    static final long BYTES = 33 << 20;
    static int sink;

    /** No call and no volatile access keeps the check inside these loops. */
    static void read(MemorySegment memory, long rounds) {
        int sum = 0;
        for (long round = 0; round < rounds; round++) {
            for (int i = 0; i < 5000; i++) sum += memory.getAtIndex(JAVA_INT, i);
        }
        sink = sum;
    }

    static void copy(MemorySegment memory) {
        while (true) MemorySegment.copy(memory, 0, memory, 1 << 20, 1 << 20);
    }

    public static void main(String[] args) throws Exception {
        MemorySegment other = Arena.ofShared().allocate(2 << 20, 8);
        Thread.ofPlatform().daemon().start(() -> copy(other));
        for (int i = 0; i < 30; i++) read(other, 2);
        List<Consumer<MemorySegment>> uses = List.of(memory -> read(memory, Long.MAX_VALUE), SharedArena::copy);
        for (int round = 0; round < 8; round++) {
            Arena arena = Arena.ofShared();
            MemorySegment memory = arena.allocate(BYTES, 8);
            Consumer<MemorySegment> use = uses.get(round % 2);
            CountDownLatch started = new CountDownLatch(1);
            var task = new FutureTask<>(() -> {
                started.countDown();
                return Check.raises(IllegalStateException.class, () -> use.accept(memory));
            });
            new Thread(task).start();
            started.await();
            Thread.sleep(5 * round);
            arena.close();
            Check.equal("Already closed", task.get().getMessage());
        }
    }
}
