// output: chains agree
import static java.lang.invoke.MethodHandles.*;
import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.util.Random;
import java.util.function.LongBinaryOperator;

/** Random chains of method-handle combinators compute what plain code does. The arguments are a seed and a count. */
public class HandleChains {
    record Chain(MethodHandle handle, LongBinaryOperator plain) {}

    static final Class<?>[] NUMBERS = {byte.class, short.class, char.class, int.class};
    static Random random;

    public static void main(String[] args) throws Throwable {
        random = new Random(args.length > 0 ? Long.parseLong(args[0]) : 0);
        for (int count = args.length > 1 ? Integer.parseInt(args[1]) : 20; count > 0; count--) {
            Chain chain = chain(3);
            long a = random.nextLong(), b = random.nextLong();
            if ((long) chain.handle.invokeExact(a, b) != chain.plain.applyAsLong(a, b)) throw new AssertionError(count);
        }
        System.out.println("chains agree");
    }

    static long mix(long a, long b) { return a * 31 - b; }
    static boolean less(long a, long b) { return a < b; }
    static long odd(long a) { if (a % 2 == 0) throw new IllegalStateException(); return a; }
    static long cleanUp(Throwable thrown, long result) { return ~result; }
    static long sum(long[] all) { return all[0] + 3 * all[1]; }

    static MethodHandle own(String name, Class<?> result, Class<?>... parameters) throws ReflectiveOperationException {
        return lookup().findStatic(HandleChains.class, name, methodType(result, parameters));
    }

    static Chain chain(int depth) throws ReflectiveOperationException {
        if (depth == 0) return new Chain(own("mix", long.class, long.class, long.class), HandleChains::mix);
        Chain first = chain(depth - 1), second = chain(random.nextInt(depth));
        MethodHandle f = first.handle, g = second.handle;
        LongBinaryOperator p = first.plain, q = second.plain;
        int place = random.nextInt(2), other = random.nextInt(2), kind = random.nextInt(NUMBERS.length);
        long constant = random.nextLong();
        return switch (random.nextInt(10)) {
            case 0 -> new Chain(permuteArguments(f, f.type(), place, other), (a, b) -> p.applyAsLong(place == 0 ? a : b, other == 0 ? a : b));
            case 1 -> new Chain(dropArguments(insertArguments(f, place, constant), place, long.class),
                    (a, b) -> place == 0 ? p.applyAsLong(constant, b) : p.applyAsLong(a, constant));
            case 2 -> new Chain(guardWithTest(own("less", boolean.class, long.class, long.class), f, g), (a, b) -> (a < b ? p : q).applyAsLong(a, b));
            case 3 -> new Chain(foldArguments(dropArguments(f, 1 + place, long.class), g), (a, b) -> p.applyAsLong(q.applyAsLong(a, b), place == 0 ? b : a));
            case 4 -> new Chain(explicitCastArguments(explicitCastArguments(f, f.type().changeReturnType(NUMBERS[kind])), f.type()), (a, b) -> {
                long wide = p.applyAsLong(a, b);
                return new long[] {(byte) wide, (short) wide, (char) wide, (int) wide}[kind];
            });
            case 5 -> new Chain(catchException(filterReturnValue(f, own("odd", long.class, long.class)), IllegalStateException.class,
                    dropArguments(g, 0, IllegalStateException.class)), (a, b) -> (p.applyAsLong(a, b) % 2 == 0 ? q : p).applyAsLong(a, b));
            case 6 -> new Chain(tryFinally(f, own("cleanUp", long.class, Throwable.class, long.class)), (a, b) -> ~p.applyAsLong(a, b));
            case 7 -> new Chain(countedLoop(constant(int.class, kind), g, dropArguments(dropArguments(f, 1, int.class), 3, long.class)), (a, b) -> {
                long value = q.applyAsLong(a, b);
                for (int i = 0; i < kind; i++) value = p.applyAsLong(value, a);
                return value;
            });
            case 8 -> {
                MethodHandle[] cases = new MethodHandle[1 + kind];
                java.util.Arrays.fill(cases, dropArguments(f, 0, int.class));
                yield new Chain(insertArguments(tableSwitch(dropArguments(g, 0, int.class), cases), 0, 2), kind >= 2 ? p : q);
            }
            default -> new Chain(permuteArguments(collectArguments(own("sum", long.class, long[].class).asCollector(long[].class, 2), place,
                    f.asType(f.type().generic()).asType(f.type())), f.type(), 0, 1, other), (a, b) -> {
                        long last = other == 0 ? a : b;
                        return place == 0 ? p.applyAsLong(a, b) + 3 * last : a + 3 * p.applyAsLong(b, last);
                    });
        };
    }
}
