// flags: -Xbatch -XX:CompileThreshold=20
// flags: -Xbatch -XX:TieredStopAtLevel=1
// modes: -Xmixed
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.concurrent.Callable;

/** A new class or a new call-site target takes effect at once, even in frames that had inlined the old answer. */
public class InvalidateCode {
    static final int WARM = 3000;

    static class Shape {
        int sides() { return 3; }
    }

    static class Square extends Shape {
        @Override int sides() { return 4; }
    }

    interface Gate {
        default boolean isOpen() { return false; }
    }

    static class Shut implements Gate {}

    static class Open extends Shut {
        @Override public boolean isOpen() { return true; }
    }

    static class Engine {
        int power() { return 1; }
    }

    static class Turbo extends Engine {
        @Override int power() { return 2; }
    }

    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    static volatile Gate gate = new Shut();
    static volatile long turns;
    static Engine engine = new Engine();

    /** By name, so that verifying this class does not load it. */
    static Object load(String name) throws Exception {
        return Class.forName("InvalidateCode$" + name).getDeclaredConstructor().newInstance();
    }

    /** The class is loaded below this frame, which gets an object back from the call. */
    static synchronized long sidesOf(Callable<Object> maker, long factor) throws Exception {
        return factor * ((Shape) maker.call()).sides();
    }

    /** The class is loaded below this frame, which gets an exception back from the call. */
    static int powerAfter(Callable<Object> action) {
        try {
            action.call();
        } catch (Exception e) {
            return -engine.power();
        }
        return engine.power();
    }

    static int target() throws Throwable {
        return (int) INVOKER.invokeExact();
    }

    public static void main(String[] args) throws Throwable {
        Callable<?>[] harmless = {Shape::new, () -> new Shape(), () -> { throw new Exception(); }};
        for (int i = 0; i < WARM; i++) {
            Check.equal(3L << 40, sidesOf(harmless[i % 2]::call, 1L << 40));
            Check.equal(i % 3 == 2 ? -1 : 1, powerAfter(harmless[i % 3]::call));
            Check.equal(1, target());
        }
        Check.equal(4L << 40, sidesOf(() -> load("Square"), 1L << 40));
        Check.equal(-2, powerAfter(() -> {
            engine = (Engine) load("Turbo");
            throw new Exception();
        }));
        SITE.setTarget(MethodHandles.constant(int.class, 2));
        Check.equal(2, target());

        Thread spinner = new Thread(() -> {
            while (!gate.isOpen()) turns++;
        });
        spinner.start();
        while (turns < 500_000) Thread.yield();
        gate = (Gate) load("Open");
        spinner.join();
    }
}
