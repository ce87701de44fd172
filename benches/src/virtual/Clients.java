package virtual;

import harness.Checksum;
import harness.Report;
import harness.Rounds;
import harness.Size;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Keeps one request in flight on each of 10,000 connections to {@link Server}. */
public final class Clients {
    private Clients() {}

    private static long converse(Socket socket, int requests) throws IOException {
        byte[] message = new byte[Server.MESSAGE];
        DataInputStream input = new DataInputStream(socket.getInputStream());
        for (int i = 0; i < requests; i++) {
            socket.getOutputStream().write(message);
            input.readFully(message);
        }
        return ByteBuffer.wrap(message).getLong();
    }

    public static void main(String[] args) throws Exception {
        Size size = new Size(args);
        List<Callable<Long>> clients = new ArrayList<>();
        for (int i = size.data(10_000); i > 0; i--) {
            Socket socket = new Socket(InetAddress.getLoopbackAddress(), Integer.parseInt(args[1]));
            clients.add(() -> converse(socket, 5 * size.passes()));
        }
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        Report.checksum(Rounds.median(() -> {
            long sum = 0;
            for (Future<Long> result : threads.invokeAll(clients)) {
                sum = Checksum.mix(sum, result.get());
            }
            return sum;
        }));
    }
}
