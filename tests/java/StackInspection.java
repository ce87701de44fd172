import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.Supplier;

/** Stack traces, stack walkers and caller checks see the same frames, whether interpreted or inlined. */
public class StackInspection {
    static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);

    static class Callee {
        static Class<?> caller() {
            return WALKER.getCallerClass();
        }
    }

    static <T> T below(int depth, Supplier<T> action) {
        return depth == 0 ? action.get() : below(depth - 1, action);
    }

    public static void main(String[] args) throws Throwable {
        StackTraceElement[] trace = below(2, Throwable::new).getStackTrace();
        Check.equal(4, trace.length);
        Check.equal("StackInspection.below(StackInspection.java:16)", trace[0].toString());
        Check.equal("main", trace[3].getMethodName());
        Check.equal(1024, below(2000, Throwable::new).getStackTrace().length);
        long walked = below(500, () -> WALKER.walk(frames -> frames.filter(f -> f.getMethodName().equals("below")).count()));
        Check.equal(501, walked);

        var handle = MethodHandles.lookup().findStatic(Callee.class, "caller", MethodType.methodType(Class.class));
        Check.equal(StackInspection.class, handle.invoke());
        Check.equal(StackInspection.class, Callee.class.getDeclaredMethod("caller").invoke(null));

        StackWalker.StackFrame frame = below(1, () -> WALKER.walk(frames -> frames.skip(1).findFirst().get()));
        Check.equal(trace[0], frame.toStackTraceElement());
        Check.equal("(ILjava/util/function/Supplier;)Ljava/lang/Object;", frame.getDescriptor());
        Check.equal(StackInspection.class, frame.getDeclaringClass());
    }
}
