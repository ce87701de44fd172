import java.lang.ref.WeakReference;
import java.lang.reflect.Member;

/** The Java side of tooling.c, an agent that has its native methods and checks each answer with assert. */
public class Tooling {
    static class Base extends RuntimeException {
        int shadowed = 7;

        Base() {}

        Base(String message) {}
    }

    /** Declares no constructor that takes a message. */
    static class Derived extends Base {
        static int shadowed = 8;
    }

    static class Absent {}

    /** Its loader cannot find a type that only its unused members name. */
    static class Partial {
        int field;
        Absent unusedField;

        void method() {}

        void unusedMethod(Absent absent) {}
    }

    static class Hiding extends ClassLoader {
        Hiding() {
            super(null);
        }

        Class<?> define(String name) {
            byte[] bytes = Isolated.classFile(name);
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    static native void inheritance(Derived object);
    static native Member[] reflect(Class<?> partial);
    static native void capabilities();
    static native void frames();
    static native void references();
    static native void rawMonitors();
    static native void tag(Object object);
    static native void breakpoints(Class<?> partial, byte[] classFile);
    static native void breakAndDispose(Class<?> partial);
    static native void errorNames();
    static native void allClasses();
    static native void rememberMethod(Class<?> partial);
    static native boolean isMethodValid();
    static native void watchDefinitions();
    static native int definitions();

    static void withArgument(String argument) {
        frames();
        Check.equal("replaced", argument);
    }

    static Class<?> partial() {
        return new Hiding().define("Tooling$Partial");
    }

    static void countDefinitions() {
        watchDefinitions();
        partial();
    }

    static void check(String part) throws Exception {
        switch (part) {
            case "inheritance" -> inheritance(new Derived());
            case "reflection" -> {
                Member[] members = reflect(partial());
                Check.equal("field method", members[0].getName() + " " + members[1].getName());
            }
            case "capabilities" -> capabilities();
            case "frames" -> withArgument("argument");
            case "references" -> references();
            case "monitors" -> rawMonitors();
            case "tags" -> {
                // In all, more objects than the test allows weak references.
                for (int round = 0; round < 20; round++) {
                    for (int i = 0; i < 5_000; i++) tag(new Object());
                    System.gc();
                }
            }
            case "breakpoints" -> breakpoints(partial(), Isolated.classFile("Tooling$Partial"));
            // The specification clears the breakpoints of an environment that is disposed of. HotSpot keeps the class.
            case "disposal" -> {
                var loaded = new WeakReference<Class<?>>(partialWithBreakpoint());
                System.gc();
                Check.that(loaded.refersTo(null), "the breakpoint no longer keeps its class");
            }
            case "errors" -> errorNames();
            case "hook" -> allClasses();
            case "unloading" -> {
                Class<?> partial = partial();
                rememberMethod(partial);
                System.gc();
                Check.that(isMethodValid(), partial + " is loaded");
                partial = null;
                System.gc();
                // These take the memory that the class has left.
                Class<?>[] later = {partial(), partial(), partial()};
                Check.that(!isMethodValid(), "the ID stands for none of " + later.length + " later classes");
            }
            case "path" -> Check.that(ClassLoader.getSystemResource("tooling.c") != null, "the agent's directory is searched");
            case "definitions" -> {
                countDefinitions();
                Check.equal(1, definitions());
                if (Runtime.version().feature() < 21) return;
                Runnable task = Tooling::countDefinitions;
                ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
                Check.equal(2, definitions());
            }
            default -> throw new IllegalArgumentException(part);
        }
    }

    static Class<?> partialWithBreakpoint() {
        Class<?> partial = partial();
        breakAndDispose(partial);
        return partial;
    }

    public static void main(String[] parts) throws Exception {
        for (String part : parts) check(part);
        System.out.println("passed");
    }
}
