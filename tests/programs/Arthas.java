import com.sun.tools.attach.VirtualMachine;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.ZipFile;

/** Arthas attaches to this program, shows its threads and memory, and watches and traces a hot method. */
public class Arthas {
    static volatile long sink;

    static int tax(int amount) {
        return amount / 5;
    }

    static int price(int amount) {
        return amount + tax(amount);
    }

    /** Sends a command, and reports which of the pieces its answer holds. */
    static void ask(Socket console, String command, String... pieces) throws IOException {
        console.getOutputStream().write((command + "\r\n").getBytes());
        String answer = readToPrompt(console);
        for (String piece : pieces) System.out.println(command + ": " + piece + (answer.contains(piece) ? "" : " is not in\n" + answer));
    }

    static String readToPrompt(Socket console) throws IOException {
        var text = new StringBuilder();
        for (int next; text.indexOf("]$ ", Math.max(0, text.length() - 3)) < 0 && (next = console.getInputStream().read()) >= 0; ) {
            text.append((char) next);
        }
        return text.toString().replaceAll("\033\\[[\\d;]*m", "");
    }

    public static void main(String[] args) throws Exception {
        // With no names to resolve, Arthas cannot ask its makers for its latest version.
        System.setProperty("jdk.net.hosts.file", "/dev/null");
        Path home = Files.createDirectory(Path.of("arthas")).toAbsolutePath();
        try (var zip = new ZipFile(args[0].split(":")[0])) {
            for (String name : new String[] {"arthas-agent.jar", "arthas-core.jar", "arthas-spy.jar", "logback.xml"}) {
                Files.copy(zip.getInputStream(zip.getEntry(name)), home.resolve(name));
            }
        }
        Thread cashier = new Thread(() -> {
            while (true) {
                for (int i = 0; i < 1000; i++) sink += price(100);
                java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            }
        }, "cashier");
        cashier.setDaemon(true);
        cashier.start();

        int port;
        try (var free = new ServerSocket(0, 0, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        String options = home.resolve("arthas-core.jar") + ";;ip=127.0.0.1;httpPort=-1;telnetPort=" + port;
        VirtualMachine.attach("" + ProcessHandle.current().pid()).loadAgent(home.resolve("arthas-agent.jar").toString(), options);
        try (var console = new Socket(InetAddress.getLoopbackAddress(), port)) {
            console.setSoTimeout(120_000);
            readToPrompt(console);
            ask(console, "dashboard -n 1 -i 100", "cashier", "g1_old_gen", "gc.g1_young");
            ask(console, "thread --all", "cashier", "Reference Handler");
            ask(console, "thread -n 50", "Arthas.lambda$main");
            ask(console, "watch Arthas tax '{params[0], returnObj}' -n 1", "@Integer[100]", "@Integer[20]");
            ask(console, "trace Arthas price -n 1", "Arthas:price()", "Arthas:tax()");
        }
        System.exit(0);
    }
}
