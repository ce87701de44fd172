package natives;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import harness.Kernel;
import harness.Size;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Calls through the foreign linker, both ways. Arguments: SIZE NAME. */
public final class ForeignCalls {
    static final Linker LINKER = Linker.nativeLinker();
    static final SymbolLookup LIBRARY = SymbolLookup.libraryLookup(Library.path(), Arena.global());
    static final MemoryLayout POINT = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG);
    static final FunctionDescriptor BINARY = FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT);
    static final FunctionDescriptor INDEXING = FunctionDescriptor.of(JAVA_LONG, ADDRESS, JAVA_LONG);

    static final MethodHandle ADD = function("add", BINARY);
    static final MethodHandle FIRST_BYTE = function("first_byte", INDEXING);
    static final MethodHandle CRITICAL_ADD = function("add", BINARY, Linker.Option.critical(false));
    static final MethodHandle CRITICAL_FIRST_BYTE = function("first_byte", INDEXING, Linker.Option.critical(true));
    static final MethodHandle MOVED = function("moved", FunctionDescriptor.of(POINT, POINT, JAVA_LONG));
    static final MethodHandle FAIL_WITH =
            function("fail_with", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
    static final MethodHandle APPLY = function("apply", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));

    interface Call {
        long with(int value) throws Throwable;
    }

    static MethodHandle function(String name, FunctionDescriptor descriptor, Linker.Option... options) {
        return LINKER.downcallHandle(LIBRARY.find(name).orElseThrow(), descriptor, options);
    }

    static Kernel times(int count, Call call) {
        return Jni.times(count, value -> {
            try {
                return call.with(value);
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        });
    }

    static Kernel kernel(String name, Arena arena) throws ReflectiveOperationException {
        MemorySegment bytes = arena.allocate(64).fill((byte) 3), array = MemorySegment.ofArray(new byte[64]).fill((byte) 5);
        MemorySegment point = arena.allocate(POINT), state = arena.allocate(Linker.Option.captureStateLayout());
        SegmentAllocator result = SegmentAllocator.prefixAllocator(arena.allocate(POINT));
        MethodHandle sum = MethodHandles.lookup().findStatic(Integer.class, "sum", BINARY.toMethodType());
        MemorySegment callback = LINKER.upcallStub(sum, BINARY, arena);
        return switch (name) {
            case "downcalls" -> times(5000, i -> (int) ADD.invokeExact(i, 1) + (long) FIRST_BYTE.invokeExact(bytes, i & 63L));
            case "critical" -> times(10_000, i ->
                    (int) CRITICAL_ADD.invokeExact(i, 1) + (long) CRITICAL_FIRST_BYTE.invokeExact(array, i & 63L));
            case "structs" -> times(2000, i -> ((MemorySegment) MOVED.invokeExact(result, point, (long) i)).get(JAVA_LONG, 8));
            case "errno" -> times(5000, i -> (int) FAIL_WITH.invokeExact(state, i) + state.get(JAVA_INT, 0));
            case "upcalls" -> times(2000, i -> (int) APPLY.invokeExact(callback, i));
            default -> throw new IllegalArgumentException(name);
        };
    }

    public static void main(String[] args) throws Exception {
        try (Arena arena = Arena.ofConfined()) {
            Kernel.run(new Size(args).work(2000), kernel(args[1], arena));
        }
    }
}
