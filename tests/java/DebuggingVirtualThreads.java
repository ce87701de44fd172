// since: 21
// modes: -Xmixed
// collectors: -XX:+UseG1GC

import java.io.IOException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;

/** jdb sees virtual threads as threads: it stops and steps in one, reads one that is parked, and suspends them. */
public class DebuggingVirtualThreads {
    static class Subject {
        static volatile boolean done;
        static final AtomicLong turns = new AtomicLong();

        static void sleep(String label) {
            int secret = label.length() * 6;
            while (!done) LockSupport.park();
            System.out.println("woken with " + secret);
        }

        static void work(int round) throws InterruptedException {
            int before = round;
            Thread.sleep(1);
            System.out.println("worked " + before);
        }

        public static void main(String[] args) throws Exception {
            Thread spinner = Thread.ofVirtual().name("spinner").start(() -> {
                while (!done) {
                    if (turns.incrementAndGet() == 30_000) System.out.println("hot");
                    Thread.yield();
                }
            });
            // This waits for the debugger, which is told only of threads that start or stop after it has come.
            System.in.read();
            Thread sleeper = Thread.ofVirtual().name("sleeper").start(() -> sleep("sleeper"));
            while (sleeper.getState() != Thread.State.WAITING) Thread.yield();
            Thread.ofVirtual().name("worker").start(() -> {
                try {
                    work(1);
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                }
            }).join();
            done = true;
            LockSupport.unpark(sleeper);
            sleeper.join();
            spinner.join();
        }
    }

    static final String SUBJECT = Subject.class.getName(), PROMPT = "worker[1] ";
    static Process jdb;

    static String ask(String command, String end) throws IOException {
        Debugging.tell(jdb, command);
        return Debugging.expect(jdb, end);
    }

    static String idOf(String name, String listing) {
        var row = Pattern.compile("\\(java.lang.VirtualThread\\)(\\w+) +" + name).matcher(listing);
        Check.that(row.find(), "no " + name + " in: " + listing);
        return row.group(1);
    }

    public static void main(String[] args) throws Exception {
        Process subject = Debugging.startSubject(Subject.class);
        jdb = Debugging.attach(subject, "-trackallthreads");
        Debugging.tell(jdb, "stop in " + SUBJECT + ".work", "Set breakpoint");
        subject.getOutputStream().close();
        Debugging.expect(jdb, "Breakpoint hit: \"thread=worker\"");
        Debugging.expect(jdb, PROMPT);
        String stack = ask("where", PROMPT);
        Check.that(stack.contains("[1] " + SUBJECT + ".work") && !stack.contains("ForkJoinPool"), stack);

        String count = "print " + SUBJECT + ".turns.value";
        String turns = ask(count, PROMPT).trim();
        Check.that(turns.matches("(?s).*value = \\d+.*"), turns);
        Check.equal(turns, ask(count, PROMPT).trim());
        Debugging.tell(jdb, "print java.lang.Thread.currentThread().isVirtual()", "= true", PROMPT);
        Debugging.tell(jdb, "set round = 7", "round = 7", PROMPT);
        Debugging.tell(jdb, "next", "Step completed: \"thread=worker\"", PROMPT);
        // This step leaves the carrier, and may go on on another.
        Debugging.tell(jdb, "next", "Step completed: \"thread=worker\"", "work()", PROMPT);
        Debugging.tell(jdb, "locals", "before = 7", PROMPT);

        Debugging.tell(jdb, "thread " + idOf("sleeper", ask("threads", PROMPT)), "sleeper[1] ");
        var frame = Pattern.compile("\\[(\\d+)] \\S+Subject.sleep ").matcher(ask("where", "sleeper[1] "));
        Check.that(frame.find(), "the parked thread has its frames");
        String prompt = "sleeper[" + frame.group(1) + "] ";
        Debugging.tell(jdb, "up " + (Integer.parseInt(frame.group(1)) - 1), prompt);
        Debugging.tell(jdb, "locals", "label = \"sleeper\"", "secret = 42", prompt);

        Debugging.tell(jdb, "cont", "The application exited");
        Debugging.expect(subject, "worked 7");
        Debugging.expect(subject, "woken with 42");
        Check.equal(0, subject.waitFor());
    }
}
