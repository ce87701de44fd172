// collectors: -XX:+UseParallelGC -XX:+UseG1GC
// modes: -Xmixed
// flags: -Xmx1g -XX:-UsePerfData -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,IdleHeapShrinks::main

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;

/** A program that drops its data and goes idle gets its memory returned without asking, and then nothing runs. */
public class IdleHeapShrinks {
    static Object[] data;

    static long residentMegabytes() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) * 4096 >> 20;
    }

    /** How often each other thread has been on a processor. */
    static String othersSwitches() throws Exception {
        String own = Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName().toString();
        StringBuilder switches = new StringBuilder();
        for (File task : new File("/proc/self/task").listFiles(task -> !task.getName().equals(own))) {
            for (String line : Files.readAllLines(task.toPath().resolve("status"))) {
                if (line.contains("ctxt_switches")) switches.append(line);
            }
        }
        return switches.toString();
    }

    public static void main(String[] args) throws Exception {
        long atStart = residentMegabytes();
        data = new Object[150_000];
        for (int i = 0; i < data.length; i++) data[i] = new byte[1000];
        Check.that(residentMegabytes() > atStart + 140, "the data is resident");
        data = null;
        // The harness ends a test that never gets through these loops.
        while (residentMegabytes() > atStart + 80) Thread.sleep(250);
        String before;
        do {
            before = othersSwitches();
            Thread.sleep(1200);
        } while (!before.equals(othersSwitches()));
    }
}
