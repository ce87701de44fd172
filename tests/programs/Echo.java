import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.*;
import io.netty.channel.epoll.*;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Arrays;
import java.util.Random;

/** An echo server on Netty's native epoll transport, on loopback. */
public class Echo {
    @ChannelHandler.Sharable
    static class Mirror extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            context.writeAndFlush(message);
        }
    }

    public static void main(String[] args) throws Exception {
        Epoll.ensureAvailability();
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, EpollIoHandler.newFactory());
        Channel server = new ServerBootstrap().group(group).channel(EpollServerSocketChannel.class)
                .childHandler(new Mirror()).bind("127.0.0.1", 0).sync().channel();
        try (Socket client = new Socket("127.0.0.1", ((InetSocketAddress) server.localAddress()).getPort())) {
            Random random = new Random(1);
            long sum = 0;
            for (int i = 0; i < 3000; i++) {
                byte[] sent = new byte[1 + random.nextInt(2000)];
                random.nextBytes(sent);
                client.getOutputStream().write(sent);
                sum += Arrays.hashCode(client.getInputStream().readNBytes(sent.length));
            }
            System.out.println(sum);
        }
        group.shutdownGracefully(0, 5, java.util.concurrent.TimeUnit.SECONDS).sync();
    }
}
