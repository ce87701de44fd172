import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Touching a mapping beyond the end of its file throws, though compiled code may throw a little later. */
public class TruncatedMapping {
    static int sink;

    public static void main(String[] args) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            ByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            file.setLength(0);
            Check.Action[] accesses = {() -> sink += buffer.getInt(8), () -> buffer.putLong(8, 1), () -> buffer.get(0, new byte[5000])};
            for (Check.Action access : accesses) {
                Check.raises(InternalError.class, () -> {
                    for (int i = 0; i < 1000; i++) access.run();
                });
            }
            file.setLength(16);
            Check.equal(0, buffer.get(0));
        }
    }
}
