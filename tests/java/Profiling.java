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
import javax.management.ObjectName;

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

    static String command(String name, String... arguments) throws Exception {
        var bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Object reply = ManagementFactory.getPlatformMBeanServer()
                .invoke(bean, name, new Object[] {arguments}, new String[] {String[].class.getName()});
        System.out.print(reply);
        return (String) reply;
    }

    public static void main(String[] args) throws Exception {
        spin(600);
        Matcher row = Pattern.compile("([\\d.]+)% +[\\d.]+% +Profiling\\.divide").matcher(command("profilerStop", "first.svg"));
        Check.that(row.find() && Double.parseDouble(row.group(1)) > 0, "the divisions have samples");
        Check.that(Files.readString(Path.of("first.svg")).contains("Profiling.main"), "the graph has the callers");
        for (int round = 0; round < 2; round++) {
            command("profilerStart");
            spin(60);
            if (round == 0) command("profilerStop", "first.svg");
        }
    }
}
