// flags: -Dunused=1
// flags: -Djdk.internal.lambda.disableEagerInitialization=false

import java.io.*;
import java.util.*;
import java.util.function.*;

/** Lambdas and concatenation behave alike whether the VM links them or, in the second run, the JDK does. */
public class Bootstraps {
    interface Marker {}

    interface Narrow extends Supplier<String> {
        @Override String get();
    }

    interface Wide {
        Object get();
    }

    interface Both extends Wide, Narrow {}

    interface Storable extends IntUnaryOperator, Serializable {}

    private final long base = 40;

    private long plus(int x) {
        return base + x;
    }

    static Runnable constant() {
        return () -> {};
    }

    @SuppressWarnings("unchecked")
    static <T> T copy(T object) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        }
        return (T) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void lambdas(int one) throws Exception {
        Check.that(constant() == constant(), "a lambda that captures nothing is made once");
        Class<?> type = constant().getClass();
        Check.that(type.isHidden() && type.isSynthetic() && type.getNestHost() == Bootstraps.class, "a hidden nestmate");
        Check.that(type.getName().startsWith("Bootstraps$$Lambda" + (Runtime.version().feature() < 21 ? "$" : "/")), type.getName());
        Check.equal(Bootstraps.class.getProtectionDomain(), type.getProtectionDomain());

        long big = 1L << 40 + one;
        double half = 0.5 * one;
        char letter = (char) ('a' + one);
        Check.equal("2199023255552 0.5 b 3", ((Function<Byte, String>) b -> big + " " + half + " " + letter + " " + b).apply((byte) 3));
        Check.equal(42L, (Object) ((Function<Integer, Long>) new Bootstraps()::plus).apply(2));
        Check.equal(42, ((ToLongBiFunction<Bootstraps, Integer>) Bootstraps::plus).applyAsLong(new Bootstraps(), 2));
        Check.equal(2.0, ((IntToDoubleFunction) Math::sqrt).applyAsDouble(4));
        Check.equal(7, ((ToIntFunction<Optional<Integer>>) Optional::get).applyAsInt(Optional.of(7)));
        Check.equal(true, ((BooleanSupplier) Optional.of(true)::get).getAsBoolean());
        Check.equal("ab", ((Function<String, StringBuilder>) StringBuilder::new).apply("ab").toString());
        Check.equal(List.of(1), ((IntFunction<List<Object>>) Collections::singletonList).apply(1));
        List<String> list = new ArrayList<>();
        ((Consumer<String>) list::add).accept("x");
        ((LongConsumer) Math::abs).accept(-1);
        Check.equal(1, ((ToIntFunction<List<?>>) List::size).applyAsInt(list));
        Check.raises(ClassCastException.class, () -> ((Function) (Function<String, Object>) Objects::toString).apply(1));
        Check.raises(NullPointerException.class, () -> ((Function<Integer, Integer>) Math::negateExact).apply(null));

        Both both = () -> "bridged";
        Check.equal("bridged", ((Wide) both).get());
        Object marked = (Runnable & Marker) () -> {};
        Check.that(marked instanceof Marker, "marker interfaces");
        Check.equal(5, copy((Storable) x -> x + one + (int) (big >> 41)).applyAsInt(3));
        Check.equal(-1, copy((Storable) Math::negateExact).applyAsInt(1));
        Check.that(copy(Comparator.comparing((Function<String, Integer> & Serializable) String::length)).compare("a", "bb") < 0, "order");
        Check.raises(NotSerializableException.class, () -> copy(constant()));

        Supplier<StackTraceElement[]> trace = () -> new Throwable().getStackTrace();
        Check.equal("lambdas", trace.get()[1].getMethodName());
    }

    static void concatenation(int one) {
        Object nameless = new Object() {
            @Override public String toString() { return null; }
        };
        String none = null;
        char euro = (char) (0x20ab + one);
        Check.equal("null|null", none + "|" + nameless);
        Check.equal("true-1-1-1", "" + (one > 0) + (byte) -one + (short) -one + -one);
        Check.equal("-9223372036854775808 1.0E10 0.1", (Long.MIN_VALUE * one) + " " + 1e10f * one + " " + 0.1 * one);
        Check.equal("a\u20ac1\u00e9", "a" + euro + one + "\u00e9");
        Check.equal("\u0001 1 \u0002\0\ud800", "\u0001 " + one + " \u0002\0\ud800");
        String same = "same".substring(one);
        Check.that(same + "" != same, "the result is a new string");
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 50; round++) {
            lambdas(args.length + 1);
            concatenation(args.length + 1);
        }
    }
}
