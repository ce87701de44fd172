// modes: -Xmixed
// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC
// flags: -Djava.rmi.server.hostname=127.0.0.1

import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.*;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.*;
import java.rmi.server.RMIServerSocketFactory;
import java.util.*;
import javax.management.remote.*;
import javax.management.remote.rmi.RMIConnectorServer;

/** A JMX client reads the VM over RMI. A heap dump that the disk has no room for fails cleanly. */
public class RemoteManagement {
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
        RMIServerSocketFactory loopback = port -> new ServerSocket(port, 0, InetAddress.getLoopbackAddress());
        JMXConnectorServer server = JMXConnectorServerFactory.newJMXConnectorServer(new JMXServiceURL("service:jmx:rmi://127.0.0.1"),
                Map.of(RMIConnectorServer.RMI_SERVER_SOCKET_FACTORY_ATTRIBUTE, loopback), ManagementFactory.getPlatformMBeanServer());
        server.start();
        try (JMXConnector client = JMXConnectorFactory.connect(server.getAddress())) {
            var connection = client.getMBeanServerConnection();
            ManagementFactory.getPlatformMXBean(connection, MemoryMXBean.class).gc();
            var collectors = ManagementFactory.getPlatformMXBeans(connection, GarbageCollectorMXBean.class);
            Check.that(collectors.stream().anyMatch(collector -> collector.getCollectionCount() > 0), "the collection is counted");
            ThreadInfo[] threads = ManagementFactory.getPlatformMXBean(connection, ThreadMXBean.class).dumpAllThreads(true, true);
            Check.that(Arrays.toString(threads).contains("\"main\""), "the threads are listed");
        } finally {
            server.stop();
        }

        List<String> command = new ArrayList<>(List.of("sh", "-c", "ulimit -f 200; exec \"$@\"", "sh"));
        command.add(ProcessHandle.current().info().command().orElseThrow());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-Xshare:off", "-cp", System.getProperty("java.class.path"), "RemoteManagement", "child"));
        Check.equal(0, new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
