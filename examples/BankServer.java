// modes: -Xint -Xmixed
// args: 200
// output: 1600 transfers served
// output: total 100000

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/**
 * An HTTP server that moves money between accounts, and eight clients that call it at once over loopback.
 * No money may appear or vanish. The argument is the number of requests from each client.
 */
public class BankServer {
    private static final int CLIENTS = 8;
    private static final Account[] ACCOUNTS = Stream.generate(Account::new).limit(100).toArray(Account[]::new);

    private static final class Account {
        long balance = 1000;
    }

    /** Serves /transfer/FROM/TO/AMOUNT. */
    private static void transfer(HttpExchange exchange) throws IOException {
        String[] path = exchange.getRequestURI().getPath().split("/");
        int from = Integer.parseInt(path[2]);
        int to = Integer.parseInt(path[3]);
        long amount = Long.parseLong(path[4]);
        // Locking in the order of the account numbers rules out deadlock.
        synchronized (ACCOUNTS[Math.min(from, to)]) {
            synchronized (ACCOUNTS[Math.max(from, to)]) {
                amount = Math.min(amount, ACCOUNTS[from].balance);
                ACCOUNTS[from].balance -= amount;
                ACCOUNTS[to].balance += amount;
            }
        }
        byte[] reply = ("moved " + amount).getBytes(StandardCharsets.UTF_8);
        try (exchange) {
            exchange.sendResponseHeaders(200, reply.length);
            exchange.getResponseBody().write(reply);
        }
    }

    /** Returns how many of its requests were served. */
    private static int client(InetSocketAddress server, int requests) throws IOException {
        Random random = new Random();
        int served = 0;
        for (int i = 0; i < requests; i++) {
            String path = "/transfer/" + random.nextInt(100) + "/" + random.nextInt(100) + "/" + random.nextInt(50);
            try (InputStream reply = new URL("http", server.getHostString(), server.getPort(), path).openStream()) {
                if (new String(reply.readAllBytes(), StandardCharsets.UTF_8).startsWith("moved")) served++;
            }
        }
        return served;
    }

    public static void main(String[] args) throws Exception {
        int requests = args.length > 0 ? Integer.parseInt(args[0]) : 2000;
        System.setProperty("sun.net.httpserver.nodelay", "true");
        ExecutorService threads = Executors.newCachedThreadPool();
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/transfer", BankServer::transfer);
        server.setExecutor(threads);
        server.start();
        System.out.println("Listening on " + server.getAddress() + " under " + System.getProperty("java.vm.name"));

        long start = System.nanoTime();
        int served = 0;
        try {
            Callable<Integer> client = () -> client(server.getAddress(), requests);
            for (Future<Integer> result : threads.invokeAll(Collections.nCopies(CLIENTS, client))) served += result.get();
        } finally {
            server.stop(0);
            threads.shutdown();
        }
        System.out.println(served + " transfers served in " + (System.nanoTime() - start) / 1_000_000 + " ms");
        System.out.println("total " + Arrays.stream(ACCOUNTS).mapToLong(account -> account.balance).sum());
    }
}
