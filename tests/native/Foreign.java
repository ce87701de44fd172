// since: 21

import static java.lang.foreign.MemoryLayout.*;
import static java.lang.foreign.ValueLayout.*;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.lang.foreign.*;
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.*;
import java.util.function.Function;

/** The foreign linker, against foreign.c and against itself. The argument is the library's path. */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final boolean IS_PREVIEW = Runtime.version().feature() == 21;
    static final MemoryLayout MIXED = structLayout(JAVA_INT, paddingLayout(4), JAVA_DOUBLE);
    static final MemoryLayout TRIPLE = structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT);
    static final MemoryLayout LARGE = structLayout(sequenceLayout(5, JAVA_LONG));
    static final ValueLayout[] SCALARS =
            {JAVA_BOOLEAN, JAVA_BYTE, JAVA_CHAR, JAVA_SHORT, JAVA_INT, JAVA_LONG, JAVA_FLOAT, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE};
    static final Arena ARENA = Arena.ofAuto();
    static SymbolLookup library;

    static native void register(Class<?> owner, String descriptor, long function);

    static MethodHandle function(String name, FunctionDescriptor descriptor, Linker.Option... options) {
        return LINKER.downcallHandle(library.find(name).orElseThrow(), descriptor, options);
    }

    static MemorySegment upcall(FunctionDescriptor descriptor, Arena arena, Function<Object[], Object> body) throws Exception {
        MethodHandle apply = MethodHandles.lookup().findVirtual(Function.class, "apply", MethodType.genericMethodType(1));
        MethodHandle target = apply.bindTo(body).asCollector(Object[].class, descriptor.argumentLayouts().size());
        return LINKER.upcallStub(target.asType(descriptor.toMethodType()), descriptor, arena);
    }

    static MemorySegment copy(MemorySegment array) {
        return ARENA.allocate(array.byteSize(), 8).copyFrom(array);
    }

    static Linker.Option critical() throws Exception {
        return (Linker.Option) (IS_PREVIEW ? Linker.Option.class.getMethod("isTrivial").invoke(null)
                : Linker.Option.class.getMethod("critical", boolean.class).invoke(null, true));
    }

    static void scalars(Linker.Option... options) throws Throwable {
        MethodHandle weigh = function("weigh", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_BYTE, JAVA_FLOAT, JAVA_LONG, JAVA_DOUBLE,
                ADDRESS, JAVA_SHORT, JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT, JAVA_CHAR, JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT, JAVA_INT,
                JAVA_DOUBLE, JAVA_DOUBLE, JAVA_BOOLEAN, JAVA_LONG), options);
        MemorySegment five = copy(MemorySegment.ofArray(new int[] {5}));
        Check.equal(-1 + 4 + 9 + 16 + 25 - 36 + 49 + 64 + 81 + 100 + 121 + 144 + 169 + 196 + 225 + 256 + 17 + 324.0, (double)
                weigh.invokeExact((byte) -1, 2f, 3L, 4d, five, (short) -6, 7f, 8f, 9f, (char) 10, 11f, 12f, 13f, 14, 15d, 16d, true, 18L));
    }

    static void structs(Linker.Option... options) throws Throwable {
        MemorySegment triple = copy(MemorySegment.ofArray(new float[] {2, 3, 4})), mixed = ARENA.allocate(MIXED);
        mixed.set(JAVA_INT, 0, -5);
        mixed.set(JAVA_DOUBLE, 8, 0.25);
        var scaled = (MemorySegment) function("scale", FunctionDescriptor.of(MIXED, MIXED, TRIPLE), options).invoke(ARENA, mixed, triple);
        Check.equal(List.of(-10, 1.0), List.of(scaled.get(JAVA_INT, 0), scaled.get(JAVA_DOUBLE, 8)));
        var rotated = (MemorySegment) function("rotate", FunctionDescriptor.of(TRIPLE, TRIPLE), options).invoke(ARENA, triple);
        Check.equal(new float[] {3, 4, 2}, rotated.toArray(JAVA_FLOAT));
        MemorySegment large = copy(MemorySegment.ofArray(new long[] {1, 2, 3, 4, 5}));
        var reversed = (MemorySegment) function("reverse", FunctionDescriptor.of(LARGE, LARGE), options).invoke(ARENA, large);
        Check.equal(new long[] {5, 4, 3, 2, 1}, reversed.toArray(JAVA_LONG));
    }

    static void variadic() throws Throwable {
        List<MemoryLayout> layouts = new ArrayList<>(List.of(JAVA_INT));
        List<Object> arguments = new ArrayList<>(List.of(10));
        double expected = 0;
        for (long i = 1; i <= 10; i++) {
            Collections.addAll(layouts, JAVA_LONG, JAVA_DOUBLE);
            Collections.addAll(arguments, i, 0.5 + i);
            expected = (expected + i) * (0.5 + i);
        }
        var descriptor = FunctionDescriptor.of(JAVA_DOUBLE, layouts.toArray(MemoryLayout[]::new));
        Check.equal(expected, function("sum", descriptor, Linker.Option.firstVariadicArg(1)).invokeWithArguments(arguments));
    }

    static void errno() throws Throwable {
        var descriptor = FunctionDescriptor.of(JAVA_INT, JAVA_INT);
        MemorySegment state = ARENA.allocate(Linker.Option.captureStateLayout());
        MethodHandle fail = function("fail_with", descriptor, Linker.Option.captureCallState("errno"));
        Check.equal(List.of(-1, 7), List.of(fail.invoke(state, 7), state.get(JAVA_INT, 0)));
        Thread other = new Thread(MethodHandleProxies.asInterfaceInstance(Runnable.class, MethodHandles.insertArguments(fail, 0, state, 8)));
        other.start();
        other.join();
        Check.equal(8, state.get(JAVA_INT, 0));
        if (IS_PREVIEW) return;
        int[] onHeap = {0, 0};
        function("fail_with", descriptor, Linker.Option.captureCallState("errno"), critical())
                .invoke(MemorySegment.ofArray(onHeap).asSlice(4), 9);
        Check.equal(new int[] {0, 9}, onHeap);
    }

    static void heapAccess() throws Throwable {
        MethodHandle exchange = function("exchange",
                FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS), critical());
        MemorySegment outside = ARENA.allocate(JAVA_LONG);
        for (long i = 1; i < 3000; i++) {
            long[] array = {-1, i, -1};
            MemorySegment inside = MemorySegment.ofArray(array).asSlice(8);
            MemorySegment first = i % 2 == 0 ? inside : outside, second = i % 2 == 0 ? outside : inside;
            Check.equal(15, (long) exchange.invokeExact(1L, 2L, 3L, 4L, 5L, first, second));
            Check.equal(new long[] {-1, i - 1, -1}, array);
        }
    }

    static void upcalls() throws Throwable {
        MemorySegment combine = upcall(FunctionDescriptor.of(MIXED, TRIPLE, LARGE), ARENA, arguments -> {
            System.gc();
            Check.that(Arrays.toString(new Error().getStackTrace()).contains("Foreign.upcalls"), "the trace goes through C");
            MemorySegment result = ARENA.allocate(MIXED);
            result.set(JAVA_INT, 0, (int) ((MemorySegment) arguments[1]).getAtIndex(JAVA_LONG, 4));
            result.set(JAVA_DOUBLE, 8, ((MemorySegment) arguments[0]).getAtIndex(JAVA_FLOAT, 2) / 4);
            return result;
        });
        Check.equal(8.75, function("through", FunctionDescriptor.of(JAVA_DOUBLE, ADDRESS)).invoke(combine));

        List<Thread> callers = new ArrayList<>();
        MemorySegment note = upcall(FunctionDescriptor.ofVoid(), ARENA, arguments -> callers.add(Thread.currentThread()));
        function("call_on_new_thread", FunctionDescriptor.ofVoid(ADDRESS)).invoke(note);
        Check.that(callers.size() == 2 && callers.get(0) == callers.get(1), "one thread object serves both calls");
        Check.that(callers.get(0).isDaemon() && !callers.get(0).isAlive(), "a daemon that has ended with its thread");
    }

    static void stubsAreFreed() throws Throwable {
        Set<Long> addresses = new HashSet<>();
        var descriptor = FunctionDescriptor.of(JAVA_INT);
        MethodHandle call = LINKER.downcallHandle(descriptor);
        WeakReference<Object> first = null;
        for (int i = 0; i < 3000; i++) {
            try (Arena arena = Arena.ofConfined()) {
                MethodHandle target = MethodHandles.constant(int.class, i);
                MemorySegment stub = LINKER.upcallStub(target, descriptor, arena);
                Check.equal(i, (int) call.invokeExact(stub));
                addresses.add(stub.address());
                if (i == 100) first = new WeakReference<>(target);
            }
        }
        System.gc();
        Check.that(addresses.size() < 2000 && first.get() == null, "memory is reused, and the target is let go");
    }

    static Object value(ValueLayout layout, Random random) {
        long bits = random.nextLong();
        return switch (layout.carrier().getName()) {
            case "boolean" -> bits < 0;
            case "byte" -> (byte) bits;
            case "char" -> (char) bits;
            case "short" -> (short) bits;
            case "int" -> (int) bits;
            case "long" -> bits;
            case "float" -> (float) bits;
            default -> (Object) (double) bits;
        };
    }

    /** A class with one static native method, which is called "run". */
    static Class<?> declare(String descriptor, boolean isSynchronized) throws Exception {
        var bytes = new ByteArrayOutputStream();
        var out = new DataOutputStream(bytes);
        for (int word : new int[] {0xcafe, 0xbabe, 0, 52, 7}) out.writeShort(word);
        for (String text : List.of("Generated", "java/lang/Object", "run", descriptor)) {
            out.write(1);
            out.writeUTF(text);
        }
        out.write(new byte[] {7, 0, 1, 7, 0, 2});
        int access = Modifier.STATIC | Modifier.NATIVE | (isSynchronized ? Modifier.SYNCHRONIZED : 0);
        for (int word : new int[] {0, 5, 6, 0, 0, 1, access, 3, 4, 0, 0}) out.writeShort(word);
        return MethodHandles.lookup().defineHiddenClass(bytes.toByteArray(), true).lookupClass();
    }

    /** Random signatures reach an upcall stub whole, from a downcall and from a JNI method. */
    static void anySignature(long seed) throws Throwable {
        Random random = new Random(seed);
        ValueLayout[] layouts = random.ints(random.nextInt(28), 0, SCALARS.length).mapToObj(i -> SCALARS[i]).toArray(ValueLayout[]::new);
        ValueLayout resultLayout = SCALARS[random.nextInt(SCALARS.length)];
        List<Object> sent = Arrays.stream(layouts).map(layout -> value(layout, random)).toList(), received = new ArrayList<>();
        Object result = value(resultLayout, random);
        Function<Object[], Object> body = arguments -> {
            received.addAll(Arrays.asList(arguments).subList(arguments.length - layouts.length, arguments.length));
            return result;
        };
        var descriptor = FunctionDescriptor.of(resultLayout, layouts);
        try (Arena arena = Arena.ofConfined()) {
            Check.equal(result, LINKER.downcallHandle(upcall(descriptor, arena, body), descriptor).invokeWithArguments(sent));
            Check.equal(sent, received);
            received.clear();
            MethodType type = descriptor.toMethodType();
            Class<?> owner = declare(type.descriptorString(), random.nextBoolean());
            register(owner, type.descriptorString(), upcall(descriptor.insertArgumentLayouts(0, ADDRESS, ADDRESS), arena, body).address());
            Check.equal(result, MethodHandles.lookup().findStatic(owner, "run", type).invokeWithArguments(sent));
            Check.equal(sent, received);
        }
    }

    static void collectInBackground() {
        Threads.daemon("collector", () -> {
            while (true) {
                System.gc();
                java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
            }
        });
    }

    public static void main(String[] args) throws Throwable {
        System.load(args[0]);
        library = SymbolLookup.libraryLookup(Path.of(args[0]), ARENA);
        if (args.length > 1) {
            function("call", FunctionDescriptor.ofVoid(ADDRESS), args[1].equals("critical") ? new Linker.Option[] {critical()} : new Linker.Option[0])
                    .invoke(upcall(FunctionDescriptor.ofVoid(), ARENA, arguments -> List.of().get(0)));
        }
        collectInBackground();
        MethodHandle strlen = LINKER.downcallHandle(LINKER.defaultLookup().find("strlen").orElseThrow(), FunctionDescriptor.of(JAVA_LONG, ADDRESS));
        Check.equal(3L, strlen.invoke(copy(MemorySegment.ofArray("abc\0".getBytes()))));
        Check.that(SymbolLookup.loaderLookup().find("weigh").isPresent() && library.find("absent").isEmpty(), "lookups");
        scalars();
        scalars(critical());
        structs();
        structs(critical());
        variadic();
        errno();
        if (!IS_PREVIEW) heapAccess();
        upcalls();
        stubsAreFreed();
        for (int seed = 0; seed < 25; seed++) anySignature(seed);
        System.out.println("passed");
    }
}
