// modes: -Xmixed
// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC
// flags: -Djava.system.class.loader=RemoteManagement -Dcom.sun.management.jmxremote.port=0
// flags: -Djava.system.class.loader=RemoteManagement -Djdk.attach.allowAttachSelf

import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.*;
import java.net.*;
import java.nio.file.*;
import java.rmi.server.RMISocketFactory;
import java.util.*;
import javax.management.remote.*;

/**
 * A JMX client reads the VM through the JDK's agent, which a property or `jcmd` starts. A heap dump that the disk has no
 * room for fails cleanly. Being the system class loader lets the test keep the agent on the loopback interface.
 */
public class RemoteManagement extends ClassLoader {
    static volatile int firstPort;

    public RemoteManagement(ClassLoader parent) throws IOException {
        super(parent);
        System.setProperty("java.rmi.server.hostname", "127.0.0.1");
        RMISocketFactory.setSocketFactory(new RMISocketFactory() {
            @Override
            public Socket createSocket(String host, int port) throws IOException {
                return new Socket(InetAddress.getLoopbackAddress(), port);
            }

            @Override
            public ServerSocket createServerSocket(int port) throws IOException {
                var socket = new ServerSocket(port, 0, InetAddress.getLoopbackAddress());
                if (firstPort == 0) firstPort = socket.getLocalPort();
                return socket;
            }
        });
        for (String off : List.of("local.only", "ssl", "authenticate")) System.setProperty("com.sun.management.jmxremote." + off, "false");
    }

    static String address() throws Exception {
        if (firstPort != 0) return "service:jmx:rmi:///jndi/rmi://127.0.0.1:" + firstPort + "/jmxrmi";
        String pid = "" + ProcessHandle.current().pid();
        Check.equal(0, new ProcessBuilder(System.getProperty("java.home") + "/bin/jcmd", pid, "ManagementAgent.start_local").start().waitFor());
        return com.sun.tools.attach.VirtualMachine.attach(pid).getAgentProperties().getProperty("com.sun.management.jmxremote.localConnectorAddress");
    }

    static void dumpWithoutRoom() {
        var diagnostics = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        Check.raises(IOException.class, () -> diagnostics.dumpHeap("cut.hprof", true));
        Check.that(!Files.exists(Path.of("cut.hprof")), "no part of a dump is left");
        System.gc();
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            dumpWithoutRoom();
            return;
        }
        Check.equal(System.getProperty("com.sun.management.jmxremote.port") != null, firstPort != 0);
        try (JMXConnector client = JMXConnectorFactory.connect(new JMXServiceURL(address()))) {
            var connection = client.getMBeanServerConnection();
            ManagementFactory.getPlatformMXBean(connection, MemoryMXBean.class).gc();
            var collectors = ManagementFactory.getPlatformMXBeans(connection, GarbageCollectorMXBean.class);
            Check.that(collectors.stream().anyMatch(collector -> collector.getCollectionCount() > 0), "the collection is counted");
            ThreadInfo[] threads = ManagementFactory.getPlatformMXBean(connection, ThreadMXBean.class).dumpAllThreads(true, true);
            Check.that(Arrays.toString(threads).contains("\"main\""), "the threads are listed");
        }

        List<String> command = Child.command("-Xshare:off", "RemoteManagement", "child");
        command.removeIf(option -> option.startsWith("-D"));
        command.addAll(0, List.of("sh", "-c", "ulimit -f 200; exec \"$@\"", "sh"));
        Check.equal(0, new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
