// collectors: -XX:+UseParallelGC -XX:+UseG1GC
// modes: -Xmixed
// flags: -Xmx1g

import java.nio.file.Files;
import java.nio.file.Path;

/** A program that drops its data and goes idle gets its memory returned without asking. */
public class IdleHeapShrinks {
    static Object[] data;

    static long residentMegabytes() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) * 4096 >> 20;
    }

    public static void main(String[] args) throws Exception {
        long atStart = residentMegabytes();
        data = new Object[150_000];
        for (int i = 0; i < data.length; i++) data[i] = new byte[1000];
        Check.that(residentMegabytes() > atStart + 140, "the data is resident");
        data = null;
        // The harness ends a test that never gets there.
        while (residentMegabytes() > atStart + 80) Thread.sleep(250);
    }
}
