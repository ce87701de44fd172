// modes: -Xmixed
// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC

import java.io.*;
import java.nio.file.Path;
import java.util.*;

/** jdb attaches to a program whose methods have been compiled, stops it, steps, and reads and sets variables. */
public class Debugging {
    static class Subject {
        static volatile boolean done;

        static long scale(int round, String label) {
            long scaled = round * 3L;
            scaled += label.length();
            return scaled;
        }

        static void fail() {
            throw new IllegalStateException("planted");
        }

        public static void main(String[] args) {
            String unused = "never read again";
            long last = 0;
            for (int round = 0; !done; round++) {
                last = scale(round & 0xff, "four");
                if (round == 5_000_000) System.out.println("hot");
            }
            System.out.println("last " + last);
            System.gc();
            fail();
        }
    }

    /** Reads up to and including the piece. */
    static String expect(Process process, String piece) throws IOException {
        StringBuilder seen = new StringBuilder();
        while (seen.indexOf(piece, seen.length() - piece.length()) < 0) {
            int next = process.getInputStream().read();
            Check.that(next >= 0, "no '" + piece + "' in: " + seen);
            System.out.print((char) next);
            seen.append((char) next);
        }
        return seen.toString();
    }

    static void tell(Process jdb, String command, String... pieces) throws IOException {
        jdb.getOutputStream().write((command + "\n").getBytes());
        jdb.getOutputStream().flush();
        for (String piece : pieces) expect(jdb, piece);
    }

    static Process start(List<String> command) throws IOException {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        return process;
    }

    static Process startSubject(Class<?> main) throws IOException {
        String agent = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0";
        return start(Child.command(agent, "-Xbatch", main.getName()));
    }

    /** Waits until the subject's code is hot. */
    static Process attach(Process subject, String... options) throws IOException {
        expect(subject, "address: ");
        String port = expect(subject, "\n").trim();
        expect(subject, "hot");
        List<String> command = new ArrayList<>(List.of(options));
        command.addAll(0, List.of(Path.of(System.getProperty("java.home"), "bin", "jdb").toString(), "-attach", "127.0.0.1:" + port));
        Process jdb = start(command);
        expect(jdb, "> ");
        return jdb;
    }

    public static void main(String[] args) throws Exception {
        Process subject = startSubject(Subject.class), jdb = attach(subject);
        String prompt = "main[1] ";
        tell(jdb, "threads", "Group main", "main");
        tell(jdb, "stop in Debugging$Subject.scale", "Breakpoint hit", "scale()", prompt);
        tell(jdb, "where", "[1] Debugging$Subject.scale", "[2] Debugging$Subject.main", prompt);
        tell(jdb, "set round = 10", "round = 10", prompt);
        tell(jdb, "next", "Step completed", prompt);
        tell(jdb, "locals", "label = \"four\"", "scaled = 30", prompt);
        tell(jdb, "print label.toUpperCase()", "\"FOUR\"", prompt);
        tell(jdb, "step up", "Step completed", "main()", prompt);
        tell(jdb, "print unused", "\"never read again\"", prompt);
        tell(jdb, "clear Debugging$Subject.scale", "Removed", prompt);
        tell(jdb, "set Debugging$Subject.done = true", "true", prompt);
        tell(jdb, "cont", "Exception occurred: java.lang.IllegalStateException (uncaught)", "fail()", prompt);
        tell(jdb, "cont", "The application exited");
        expect(subject, "last 34");
        Check.equal(1, subject.waitFor());
    }
}
