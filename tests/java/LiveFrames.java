// flags: --add-opens=java.base/java.lang=ALL-UNNAMED
import java.lang.reflect.Method;
import java.util.List;
import java.util.Set;

/** The JDK's internal walker shows a frame's locals, operands and monitors. */
public class LiveFrames {
    static StackWalker.StackFrame seen;

    static Object call(String type, String name, Object receiver) throws Exception {
        Method method = Class.forName(type).getDeclaredMethod(name);
        method.setAccessible(true);
        return method.invoke(receiver);
    }

    static Object[] part(String name) throws Exception {
        return (Object[]) call("java.lang.LiveStackFrame", name, seen);
    }

    static String look(StackWalker walker) {
        seen = walker.walk(frames -> frames.skip(1).findFirst()).orElseThrow();
        return "";
    }

    static synchronized String observed(StackWalker walker, String text, long number) {
        return text.concat(look(walker)).concat(Long.toString(number));
    }

    public static void main(String[] args) throws Exception {
        Method factory = Class.forName("java.lang.LiveStackFrame").getMethod("getStackWalker", Set.class);
        factory.setAccessible(true);
        Check.equal("text8589934592", observed((StackWalker) factory.invoke(null, Set.of()), "text", 1L << 33));
        Object[] locals = part("getLocals");
        Check.equal(4, locals.length);
        String slot = "java.lang.LiveStackFrame$PrimitiveSlot";
        Check.that(List.of(call(slot, "longValue", locals[2]), call(slot, "longValue", locals[3])).contains(1L << 33), "the long");
        Check.equal(List.of("text"), List.of(part("getStack")));
        Check.equal(List.of(LiveFrames.class), List.of(part("getMonitors")));
    }
}
