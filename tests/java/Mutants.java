// modes: -Xint -Xcomp
// flags: -Xmx64m
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/** A damaged class is refused with a `LinkageError`, or else reflected on and run. Arguments: a seed and a count. */
public class Mutants {
    public static class Original implements Supplier<Object>, Cloneable {
        static final String NAME = "name";
        static long total = 3;
        final double[] weights = {0.5, 2};
        volatile byte flag;

        static synchronized long mix(int a, long b, float c) {
            return switch (a & 3) {
                case 0 -> b << a;
                case 1 -> (long) (c * b);
                default -> total += b % a;
            };
        }

        @Deprecated
        private <T> Object choose(T value, int key) throws CloneNotSupportedException {
            switch (key) {
                case -5: return new int[key & 1][2];
                case 70: return value instanceof Number number ? number.intValue() : clone();
                default: return (CharSequence) value;
            }
        }

        @Override
        public Object get() {
            Supplier<String> label = () -> NAME + flag;
            try {
                synchronized (weights) {
                    weights[flag++] -= mix(weights.length, total, 1.5f) + mix(1, -7, flag);
                    return choose(choose(label.get(), 0), 70).getClass() == Original.class ? choose(this, -5) : null;
                }
            } catch (CloneNotSupportedException | ArithmeticException failure) {
                return failure.getMessage();
            } finally {
                total ^= flag;
            }
        }
    }

    /** Whether the class got as far as being constructed. */
    static boolean tryOut(byte[] bytes) {
        Class<?> type;
        try {
            type = Isolated.define(bytes);
            type.getDeclaredFields();
            type.getDeclaredMethods();
            type.getNestMembers();
        } catch (LinkageError | SecurityException refused) {
            return false;
        }
        try {
            ((Supplier<?>) type.getConstructor().newInstance()).get();
        } catch (ReflectiveOperationException | RuntimeException | LinkageError | StackOverflowError | OutOfMemoryError thrown) {
            if (thrown instanceof InvocationTargetException wrapper) wrapper.getCause().getMessage();
            thrown.getMessage();
            thrown.getStackTrace();
        }
        return true;
    }

    public static void main(String[] args) throws Exception {
        byte[] original = Isolated.classFile("Mutants$Original");
        Random random = new Random(args.length > 0 ? Long.parseLong(args[0]) : 1);
        int count = args.length > 1 ? Integer.parseInt(args[1]) : 2000, ran = 0;
        for (int round = 0; round < count; round++) {
            byte[] bytes = Arrays.copyOf(original, original.length);
            for (int changes = 1 + random.nextInt(2); changes > 0; changes--) {
                int at = random.nextInt(random.nextBoolean() ? 0 : bytes.length / 2, bytes.length);
                bytes[at] += random.nextBoolean() ? random.nextInt(256) : random.nextInt(-3, 4);
            }
            var trial = new FutureTask<>(() -> tryOut(bytes));
            Thread thread = new Thread(trial);
            thread.setDaemon(true);
            thread.start();
            try {
                ran += trial.get(20, TimeUnit.SECONDS) ? 1 : 0;
            } catch (TimeoutException endless) {
                // A mutant may loop for ever, but only in its own code.
                Check.that(!thread.getStackTrace()[0].isNativeMethod(), "mutant " + round + " hangs the VM");
            }
        }
        Check.that(ran > count / 10 && ran < count * 9 / 10, ran + " of " + count + " ran");
    }
}
