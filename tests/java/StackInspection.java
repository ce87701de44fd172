import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.AccessControlContext;
import java.security.AccessControlException;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;
import java.util.function.Supplier;

/** Stack traces, stack walkers and caller checks see the same frames, whether interpreted or inlined. */
@SuppressWarnings("removal")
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
        Check.equal("StackInspection.below(StackInspection.java:22)", trace[0].toString());
        Check.equal("main", trace[3].getMethodName());
        Check.equal(1024, below(2000, Throwable::new).getStackTrace().length);
        long walked = below(500, () -> WALKER.walk(frames -> frames.filter(f -> f.getMethodName().equals("below")).count()));
        Check.equal(501, walked);

        var handle = MethodHandles.lookup().findStatic(Callee.class, "caller", MethodType.methodType(Class.class));
        Check.equal(StackInspection.class, handle.invoke());
        Check.equal(StackInspection.class, Callee.class.getDeclaredMethod("caller").invoke(null));

        var powerless = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, null)});
        PrivilegedAction<Void> exit = () -> {
            AccessController.checkPermission(new RuntimePermission("exitVM"));
            return null;
        };
        AccessController.doPrivileged(exit);
        Check.raises(AccessControlException.class, () -> AccessController.doPrivileged(exit, powerless));

        System.setSecurityManager(new SecurityManager());
        Check.raises(AccessControlException.class, () -> Class.forName("sun.misc.Unsafe"));
        Check.raises(AccessControlException.class, () -> sun.misc.Signal.class.getName());
    }
}
