package wide;

import static wide.Operations.times;

import harness.Kernel;
import harness.Rng;
import java.io.File;
import java.lang.ref.Cleaner;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.StandardOpenOption;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.zip.Deflater;

/** What the VM itself does for a program: stacks, hashes, interning, references and native calls. */
@SuppressWarnings("removal")
final class Services {
    private static long below(int depth, Rng rng, Kernel action) throws Exception {
        return depth == 0 ? action.step(rng) : below(depth - 1, rng, action) + 1;
    }

    static Kernel sockets() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Socket near = new Socket(server.getInetAddress(), server.getLocalPort());
            Socket far = server.accept();
            near.setTcpNoDelay(true);
            byte[] message = new byte[200];
            return times(10, rng -> {
                near.getOutputStream().write(message);
                return far.getInputStream().readNBytes(message, 0, message.length);
            });
        }
    }

    static void addTo(Map<String, Kernel> all) throws Exception {
        all.put("stack-traces", times(10, rng -> below(40, rng, r -> new Throwable().getStackTrace()[3].getMethodName().length())));
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        all.put("stack-walker", times(10, rng -> below(40, rng,
                r -> walker.walk(frames -> frames.limit(20).filter(frame -> frame.getMethodName().equals("below")).count())
                        + walker.getCallerClass().getName().length())));
        all.put("deep-exceptions", rng -> {
            try {
                return below(1000, rng, r -> {
                    throw new IllegalStateException();
                });
            } catch (IllegalStateException expected) {
                return 1;
            }
        });
        all.put("privileged", times(500, rng -> AccessController.doPrivileged(
                (PrivilegedAction<Integer>) () -> AccessController.getContext() == null ? 0 : 1)));

        String[] words = new Rng(1).words(20_000);
        all.put("intern", times(1000, rng -> (words[rng.below(words.length)] + "!").intern().length()));
        all.put("identity-hash", times(5000, rng -> System.identityHashCode(new Object()) == 0 ? 0 : 1));
        all.put("hashed-locks", times(1000, rng -> {
            Object lock = new Object();
            int hash = lock.hashCode();
            synchronized (lock) {
                return hash == lock.hashCode() ? 1 : 0;
            }
        }));
        Map<Object, Object> weak = new WeakHashMap<>();
        Cleaner cleaner = Cleaner.create();
        all.put("references", times(300, rng -> {
            Object key = new int[50];
            cleaner.register(key, () -> {});
            return weak.put(key, "value") == null ? 1 : 0;
        }));
        all.put("clocks", times(1000, rng -> System.nanoTime() != 0 && System.currentTimeMillis() != 0 ? 1 : 0));

        Deflater deflater = new Deflater();
        all.put("jni", times(3000, rng -> deflater.getAdler() + (long) StrictMath.sqrt(rng.below(100)) + (long) StrictMath.log(100)));
        File file = File.createTempFile("wide", null);
        FileChannel channel = FileChannel.open(file.toPath(), StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE);
        ByteBuffer block = ByteBuffer.allocate(256);
        all.put("files", times(30, rng -> channel.write(block.clear(), 0) + channel.read(block.clear(), 0) + (file.isDirectory() ? 1 : 0)));
    }
}
