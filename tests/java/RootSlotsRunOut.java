// flags: -XX:MaxRootSlots=64k -Xmx64m -Xss64m -XX:+UseSerialGC
// flags: -XX:MaxRootSlots=64k -Xmx64m -Xss64m -XX:+UseG1GC -XX:+VerifyAfterGC
// modes: -Xmixed

import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;

/** Whatever takes root slots gives an error when they run out, and can be had again once some are free. */
public class RootSlotsRunOut extends ClassLoader {
    static final List<Object> KEPT = new ArrayList<>();

    static class Empty {}

    /** Returns how many times the action succeeded before the error, and keeps its results. */
    static int fill(java.util.concurrent.Callable<Object> action) throws Exception {
        try {
            while (true) KEPT.add(action.call());
        } catch (OutOfMemoryError full) {
            if (KEPT.isEmpty()) return 0;
            message = full.getMessage();
            return KEPT.size();
        }
    }

    static String message;

    static void expectFull(int count, int least) {
        KEPT.clear();
        Check.equal("Root slots", message);
        Check.that(count >= least && count < 70_000, count + " fitted");
        message = null;
    }

    /** Hashing a locked object gives it a monitor. */
    static int holdMonitors(int count) {
        Object lock = new Object();
        synchronized (lock) {
            lock.hashCode();
            return count == 0 ? 0 : 1 + holdMonitors(count - 1);
        }
    }

    static String unresolved() {
        return "first needed to handle the error";
    }

    static Object usedLoader() {
        RootSlotsRunOut loader = new RootSlotsRunOut();
        loader.findLoadedClass("Absent");
        return loader;
    }

    public static void main(String[] args) throws Exception {
        // The handler's class is resolved while there is room.
        fill(() -> { throw new OutOfMemoryError(); });
        for (int round = 0; round < 2; round++) {
            int count = fill(() -> Integer.toString(KEPT.size()).intern());
            Check.that(Integer.toString(7).intern() == KEPT.get(7), "a string that is in the table needs no room");
            Check.equal(70_000, holdMonitors(70_000));
            expectFull(count, 50_000);
        }
        for (int i = 0; i < 150_000; i++) Integer.toHexString(i).intern();

        int loaders = fill(RootSlotsRunOut::usedLoader);
        Check.equal(32, unresolved().length());
        expectFull(loaders, 300);

        byte[] bytes = Empty.class.getResourceAsStream("RootSlotsRunOut$Empty.class").readAllBytes();
        expectFull(fill(() -> MethodHandles.lookup().defineHiddenClass(bytes, false)), 300);
        Check.that(MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass().isHidden(), "classes are defined again");
    }
}
