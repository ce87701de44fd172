// modes: -Xmixed -Xcomp
// flags: -Xbatch -XX:CompileThreshold=50
// flags: -Xbatch -XX:CompileThreshold=50 -XX:DeoptimizeEvery=97

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;

/** Each bet that tier 2 makes is lost once here, after which the program must behave as if it was never made. */
public class FailedSpeculation {
    interface Shape {
        int sides();
    }

    static class Triangle implements Shape {
        public synchronized int sides() {
            return 3;
        }
    }

    static class Late extends Triangle {
        public int sides() {
            throw new IllegalStateException();
        }
    }

    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle TARGET = SITE.dynamicInvoker();
    static final MethodHandle SIDES;
    static final VarHandle COUNT;

    static {
        try {
            SIDES = MethodHandles.lookup().findVirtual(Shape.class, "sides", MethodType.methodType(int.class));
            COUNT = MethodHandles.lookup().findVarHandle(FailedSpeculation.class, "count", long.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    long count;

    static int sides(Object shape) {
        synchronized (SITE) {
            try {
                return ((Shape) shape).sides();
            } catch (IllegalStateException e) {
                return -1;
            } catch (NullPointerException | ClassCastException e) {
                return -2;
            }
        }
    }

    static int store(Object[] array, Object value) {
        try {
            array[0] = value;
            return 0;
        } catch (ArrayStoreException e) {
            return 1;
        }
    }

    static int copy(Object[] from, int columns) {
        String[][] to = new String[2][columns];
        try {
            System.arraycopy(from, 0, to[1], 0, from.length);
        } catch (ArrayStoreException e) {
            return to[1][0] == from[0] && to[1][2] == null ? -1 : -2;
        }
        return to[1][2] == from[2] && to[0][2] == null ? 1 : 0;
    }

    static int product(int a, int b) {
        try {
            return Math.multiplyExact(a, b);
        } catch (ArithmeticException e) {
            return -1;
        }
    }

    int handles(Shape shape) throws Throwable {
        long before = (long) COUNT.getAndAdd(this, 2L);
        return (int) (count - before) + (int) TARGET.invokeExact() + (int) SIDES.invokeExact(shape);
    }

    public static void main(String[] args) throws Throwable {
        FailedSpeculation test = new FailedSpeculation();
        Shape triangle = new Triangle();
        for (int i = 0; i < 20_000; i++) {
            Check.equal(3, sides(triangle));
            Check.equal(0, store(new Object[1], triangle));
            Check.equal(1, copy(new Object[] {"a", null, "c"}, 3));
            Check.equal(i * 3, product(i, 3));
            Check.equal(6, test.handles(triangle));
        }
        Check.equal(-1, copy(new Object[] {"a", 2, "c"}, 3));
        Check.raises(NegativeArraySizeException.class, () -> copy(null, -1));
        SITE.setTarget(MethodHandles.constant(int.class, 10));
        Shape late = (Shape) Class.forName("FailedSpeculation$Late").getDeclaredConstructor().newInstance();
        for (int i = 0; i < 5_000; i++) {
            Check.equal(-1, sides(late));
            Check.equal(-4, sides(null) + sides("no shape"));
            Check.equal(4, sides((Shape) () -> 4));
            Check.equal(1, store(new String[1], triangle));
            Check.equal(-1, product(Integer.MAX_VALUE, 2));
            Check.equal(17, test.handles(() -> 5));
        }
        Check.that(!Thread.holdsLock(SITE) && !Thread.holdsLock(triangle), "every lock is released");
    }
}
