// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC
// modes: -Xint -Xmixed
// flags: -Xprof -XX:ProfileFile=exit.svg
// output: Flat profile
// output: The flame graph is in first.svg
// output: Cannot write the flame graph to first.svg
// output: The flame graph is in exit.svg

import java.lang.management.ManagementFactory;
import java.nio.file.*;
import java.util.regex.*;

/** The profiler blames a method that is inlined and has no safepoint, and can be stopped and started. */
public class Profiling {
    static long sink = 1;

    static long divide(long[] divisors, long value) {
        return value / divisors[0] / divisors[1] / divisors[2] / divisors[3];
    }

    static void spin(long millis) {
        long[] divisors = {1, 1, 1, 1};
        var threads = ManagementFactory.getThreadMXBean();
        for (long end = threads.getCurrentThreadCpuTime() + millis * 1_000_000; threads.getCurrentThreadCpuTime() < end; ) {
            for (int i = 0; i < 100_000; i++) {
                divisors[i & 3] = 1;
                sink = divide(divisors, sink + (1L << 40));
            }
        }
    }

    static String jcmd(String command) throws Exception {
        var jcmd = new ProcessBuilder(System.getProperty("java.home") + "/bin/jcmd", "" + ProcessHandle.current().pid(), command);
        String reply = new String(jcmd.start().getInputStream().readAllBytes());
        System.out.print(reply);
        return reply;
    }

    public static void main(String[] args) throws Exception {
        spin(600);
        Matcher row = Pattern.compile("([\\d.]+)% +[\\d.]+% +Profiling\\.divide").matcher(jcmd("Profiler.stop first.svg"));
        Check.that(row.find() && Double.parseDouble(row.group(1)) > 0, "the divisions have samples");
        Check.that(Files.readString(Path.of("first.svg")).contains("Profiling.main"), "the graph has the callers");
        for (int round = 0; round < 2; round++) {
            jcmd("Profiler.start");
            spin(60);
            if (round == 0) jcmd("Profiler.stop first.svg");
        }
    }
}
