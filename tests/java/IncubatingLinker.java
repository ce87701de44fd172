// until: 17
// flags: --add-modules=jdk.incubator.foreign --enable-native-access=ALL-UNNAMED

import static java.lang.invoke.MethodType.methodType;
import static jdk.incubator.foreign.CLinker.*;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import jdk.incubator.foreign.*;

/** JDK 17's foreign linker calls libc, and libc calls back. */
public class IncubatingLinker {
    static final CLinker LINKER = CLinker.getInstance();

    static MethodHandle function(String name, MethodType type, FunctionDescriptor descriptor) {
        return LINKER.downcallHandle(CLinker.systemLookup().lookup(name).orElseThrow(), type, descriptor);
    }

    static int compare(MemoryAddress a, MemoryAddress b) {
        System.gc();
        MemorySegment all = MemorySegment.globalNativeSegment();
        return MemoryAccess.getIntAtOffset(all, a.toRawLongValue()) - MemoryAccess.getIntAtOffset(all, b.toRawLongValue());
    }

    static double weigh(long a, long b, long c, long d, long e, long f, int g, float h, long i) {
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
    }

    public static void main(String[] args) throws Throwable {
        try (ResourceScope scope = ResourceScope.newConfinedScope()) {
            var ldexp = function("ldexp", methodType(double.class, double.class, int.class), FunctionDescriptor.of(C_DOUBLE, C_DOUBLE, C_INT));
            Check.equal(12.0, (double) ldexp.invokeExact(1.5, 3));

            var ldiv = function("ldiv", methodType(MemorySegment.class, long.class, long.class),
                    FunctionDescriptor.of(MemoryLayout.structLayout(C_LONG, C_LONG), C_LONG, C_LONG));
            Check.equal(new long[] {3, 2}, ((MemorySegment) ldiv.invoke(SegmentAllocator.ofScope(scope), 17L, 5L)).toLongArray());

            MethodType comparing = methodType(int.class, MemoryAddress.class, MemoryAddress.class);
            MemoryAddress compare = LINKER.upcallStub(MethodHandles.lookup().findStatic(IncubatingLinker.class, "compare", comparing),
                    FunctionDescriptor.of(C_INT, C_POINTER, C_POINTER), scope);
            MemorySegment numbers = SegmentAllocator.ofScope(scope).allocateArray(C_INT, new int[] {3, 1, 2});
            function("qsort", methodType(void.class, MemoryAddress.class, long.class, long.class, MemoryAddress.class),
                    FunctionDescriptor.ofVoid(C_POINTER, C_LONG, C_LONG, C_POINTER)).invoke(numbers.address(), 3L, 4L, compare);
            Check.equal(new int[] {1, 2, 3}, numbers.toIntArray());

            MethodType wide = MethodType.fromMethodDescriptorString("(JJJJJJIFJ)D", null);
            var stacked = FunctionDescriptor.of(C_DOUBLE, C_LONG, C_LONG, C_LONG, C_LONG, C_LONG, C_LONG, C_INT, C_FLOAT, C_LONG);
            MemoryAddress weigh = LINKER.upcallStub(MethodHandles.lookup().findStatic(IncubatingLinker.class, "weigh", wide), stacked, scope);
            Check.equal(285.0, LINKER.downcallHandle(weigh, wide, stacked).invoke(1, 2, 3, 4, 5, 6, 7, 8, 9));
        }
    }
}
