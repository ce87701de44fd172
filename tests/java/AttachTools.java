// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC
// modes: -Xmixed
// output: Full thread dump
// output: Found 1 deadlock
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** The JDK's own tools look at this VM, in which two class initialisers wait for each other. */
public class AttachTools {
    static final String PID = Long.toString(ProcessHandle.current().pid());
    static final CountDownLatch BOTH_STARTED = new CountDownLatch(2);
    static final Marker[] MARKERS = new Marker[1234];

    static final class Marker {}

    static class Parent {
        static {
            meet();
            new Child();
        }
    }

    static class Child extends Parent {}

    static void meet() {
        BOTH_STARTED.countDown();
        try {
            BOTH_STARTED.await();
            Thread.sleep(200);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    /** Runs a tool, whose output must match each of the patterns somewhere. */
    static void expect(String line, String... patterns) throws Exception {
        List<String> command = new ArrayList<>(List.of(line.replace("PID", PID).split(" ")));
        command.set(0, System.getProperty("java.home") + "/bin/" + command.get(0));
        command.add(1, "-J-XX:TieredStopAtLevel=1");
        String output = new String(new ProcessBuilder(command).redirectErrorStream(true).start().getInputStream().readAllBytes());
        for (String pattern : patterns) Check.that(output.matches("(?s).*" + pattern + ".*"), line + " printed\n" + output);
    }

    /** Asks the VM at this socket for its version, and prints the answer. */
    static class Stranger {
        public static void main(String[] args) {
            try (SocketChannel socket = SocketChannel.open(UnixDomainSocketAddress.of(args[0]))) {
                socket.write(ByteBuffer.wrap("1\0jcmd\0VM.version\0\0\0".getBytes()));
                System.out.print(new String(Channels.newInputStream(socket).readAllBytes()));
            } catch (java.io.IOException dropped) {
                System.out.print(dropped.getMessage().contains("Permission denied") ? "denied" : "");
            }
        }
    }

    static String askAs(String user, Path classes, Path socket) throws Exception {
        var stranger = new ProcessBuilder("setpriv", "--reuid=" + user, System.getProperty("java.home") + "/bin/java",
                "-XX:-UsePerfData", "-cp", classes.toString(), Stranger.class.getName(), socket.toString());
        return new String(stranger.directory(classes.toFile()).redirectErrorStream(true).start().getInputStream().readAllBytes());
    }

    /** The socket's mode keeps other users out, and so does the VM if the mode is loosened. Only root can try. */
    static void otherUsersAreRefused(Path socket) throws Exception {
        Path classes = Files.createTempDirectory("stranger"), file = classes.resolve(Stranger.class.getName() + ".class");
        Files.copy(AttachTools.class.getResourceAsStream(file.getFileName().toString()), file);
        for (Path path : List.of(classes, file)) Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwxr-xr-x"));
        Check.that(askAs("root", classes, socket).startsWith("0\n"), "the owner is served");
        Check.equal("denied", askAs("nobody", classes, socket));
        Files.setPosixFilePermissions(socket, PosixFilePermissions.fromString("rw-rw-rw-"));
        Check.equal("", askAs("nobody", classes, socket));
        Files.delete(file);
        Files.delete(classes);
    }

    public static void main(String[] args) throws Exception {
        java.util.Arrays.setAll(MARKERS, index -> new Marker());
        Threads.daemon("parent", Parent::new);
        while (BOTH_STARTED.getCount() == 2) Thread.sleep(1);
        Threads.daemon("child", () -> {
            BOTH_STARTED.countDown();
            new Child();
        });
        Thread.sleep(300);

        synchronized (MARKERS) {
            expect("jstack -l PID", "\"main\" #\\d prio=5", "- locked <0x\\w+> \\(a \\[LAttachTools\\$Marker;\\)",
                    "initialization of class AttachTools\\$Parent,\\s+which is held by \"parent\"");
        }
        expect("jmap -histo:live PID", " 1234 +9872  AttachTools\\$Marker\n");
        expect("jinfo -flag MaxGCPauseMillis=7 PID");
        Files.writeString(Path.of("commands"), "VM.flags\nVM.version\nVM.system_properties\nGC.heap_info\nVM.native_memory\nhelp\n");
        expect("jcmd PID -f commands", "MaxGCPauseMillis=7", "JDK " + Runtime.version().feature(), "java.vm.name=", "Metaspace", "Java Heap", "Thread.print");
        Files.writeString(Path.of("commands"), "GC.run\nGC.class_histogram\nGC.heap_dump one.hprof\nGC.heap_dump one.hprof\n"
                + "VM.set_flag ParallelGCThreads 1\nVM.flags\nVM.uptime\nThread.print\nProfiler.start\nProfiler.stop\n");
        expect("jcmd PID -f commands", "Marker\n.*Heap dump file created.*File exists.*ParallelGCThreads=1.*\\d s\n.*Found 1 deadlock.*Started");
        Files.writeString(Path.of("one.hprof"), "stale");
        Files.createSymbolicLink(Path.of("link.hprof"), Path.of("one.hprof"));
        Files.writeString(Path.of("commands"), "GC.heap_dump -overwrite one.hprof\nGC.heap_dump -overwrite link.hprof\nVM.info\n");
        expect("jcmd PID -f commands", "Heap dump file created.*link.hprof: File exists.*JDK \\d.*java_command: AttachTools.*Metaspace");
        Check.that(Files.size(Path.of("one.hprof")) > 100_000, "the file is replaced");
        expect("jmap -dump:live,format=b,file=two.hprof PID", "Heap dump file created");
        for (String file : List.of("two.hprof", "/tmp/.java_pid" + PID, "/tmp/hsperfdata_" + System.getProperty("user.name") + "/" + PID)) {
            Check.equal("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(Path.of(file))));
        }
        boolean hasDumper = Runtime.version().feature() >= 21;
        expect("jcmd PID Thread.dump_to_file -format=json threads.json", hasDumper ? "Created .*threads.json" : "needs JDK 21");
        if (hasDumper) Check.that(Files.readString(Path.of("threads.json")).contains("\"name\": \"parent\""), "the dump names a thread");
        expect("jcmd PID No.such.command", "Unknown diagnostic command");
        try (SocketChannel socket = SocketChannel.open(UnixDomainSocketAddress.of("/tmp/.java_pid" + PID))) {
            socket.write(ByteBuffer.wrap("1\0jcmd".getBytes()));
            Check.equal("-1\nMalformed attach request\n", new String(Channels.newInputStream(socket.shutdownOutput()).readAllBytes()));
        }
        if (System.getProperty("user.name").equals("root")) otherUsersAreRefused(Path.of("/tmp/.java_pid" + PID));
        expect("jps", PID + " AttachTools");
        expect("jstat -gccause PID", "Heap (Dump|Inspection) Initiated GC");
        expect("jstat -gc PID", "S0C.*\n *\\d+\\.\\d ");
        expect("jstat -gcnew PID", "TT +MTT +DSS.*\n *(\\S+ +){4}\\d+ +15 +\\d+\\.\\d ");
        expect("jstat -gcutil PID", "FGC.*\n.* \\d+\\.\\d\\d ");
        expect("jstat -class PID", "Loaded.*\n *[1-9]\\d\\d+ ");
        expect("jstat -compiler PID", "Compiled.*\n *[1-9]\\d* ");
        new ProcessBuilder("sh", "-c", "kill -QUIT " + PID).start().waitFor();
        Thread.sleep(500);
    }
}
