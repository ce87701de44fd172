package virtual;

import harness.Checksum;
import harness.Report;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A server that gives each connection a virtual thread, and each request another. */
public final class Server {
    static final int MESSAGE = 64;
    private static final ExecutorService THREADS = Executors.newVirtualThreadPerTaskExecutor();

    private Server() {}

    private static Void serve(Socket socket) throws IOException, InterruptedException, ExecutionException {
        try (socket) {
            byte[] message = new byte[MESSAGE];
            while (socket.getInputStream().readNBytes(message, 0, MESSAGE) == MESSAGE) {
                long request = ByteBuffer.wrap(message).getLong();
                ByteBuffer.wrap(message).putLong(THREADS.submit(() -> Checksum.mix(request, 1)).get());
                socket.getOutputStream().write(message);
            }
        }
        return null;
    }

    public static void main(String[] args) throws Exception {
        ServerSocket listener = new ServerSocket(0, 4096, InetAddress.getLoopbackAddress());
        THREADS.submit(() -> {
            while (true) {
                Socket socket = listener.accept();
                THREADS.submit(() -> serve(socket));
            }
        });
        Report.serveUntilStopped(listener.getLocalPort());
    }
}
