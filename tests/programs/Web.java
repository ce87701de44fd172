import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.*;
import java.util.stream.IntStream;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.util.Callback;

/** Jetty answers the JDK's HTTP client on loopback. */
public class Web {
    public static void main(String[] args) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(new Handler.Abstract() {
            @Override
            public boolean handle(Request request, Response response, Callback callback) throws Exception {
                String answer = Request.getPathInContext(request) + Content.Source.asString(request).repeat(3);
                Content.Sink.write(response, true, answer, callback);
                return true;
            }
        });
        server.start();
        HttpClient client = HttpClient.newHttpClient();
        String root = "http://127.0.0.1:" + ((ServerConnector) server.getConnectors()[0]).getLocalPort();
        System.out.println(IntStream.range(0, 1000).parallel().mapToLong(n -> {
            var request = HttpRequest.newBuilder(URI.create(root + "/" + n)).POST(HttpRequest.BodyPublishers.ofString("x" + n));
            return client.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString()).join().body().hashCode();
        }).sum());
        server.stop();
    }
}
