// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC -XX:+UseParallelGC
// modes: -Xmixed
// flags: -Xmx32m -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=full.hprof
// output: Heap dump file created
import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Dumps hold a planted list, which only a frame keeps alive, and a long array. They never replace a file. */
public class HeapDump {
    record Link(Link next, int stamp) {}

    /** The size of a value, by HPROF's type code. */
    static final int[] SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};

    static final int[] SQUARES = new int[400_001];
    static int squaresSeen;

    static void skip(ByteBuffer in, int bytes) {
        in.position(in.position() + bytes);
    }

    /** The length of the longest list of links that starts at a frame's root. */
    static int longestList(String file) throws IOException {
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(Path.of(file))).position(31);
        Map<Long, Long> next = new HashMap<>();
        Set<Long> frameRoots = new HashSet<>();
        long linkName = -1, linkClass = -1;
        while (in.hasRemaining()) {
            int tag = in.get(), length = in.getInt(in.position() + 4), start = in.position() + 8;
            if (tag == 1 && new String(in.array(), start + 8, length - 8).equals("HeapDump$Link")) linkName = in.getLong(start);
            if (tag == 2 && in.getLong(start + 16) == linkName) linkClass = in.getLong(start + 4);
            for (in.position(start); tag == 0x1c && in.position() < start + length; ) readHeapRecord(in, linkClass, next, frameRoots);
            in.position(start + length);
        }
        int longest = 0;
        for (Long link : frameRoots) {
            int length = 0;
            while ((link = next.get(link)) != null) length++;
            longest = Math.max(longest, length);
        }
        return longest;
    }

    static void readHeapRecord(ByteBuffer in, long linkClass, Map<Long, Long> next, Set<Long> frameRoots) {
        int tag = in.get();
        long id = in.getLong();
        if (tag == 3) frameRoots.add(id);
        if (tag >= 0x20) skip(in, 4);
        switch (tag) {
            case 1, 3, 8 -> skip(in, 8);
            case 5 -> {}
            case 0x20 -> {
                skip(in, 54);
                for (int statics = in.getShort(); statics > 0; statics--) skip(in, 9 + SIZES[in.get(in.position() + 8)]);
                skip(in, 9 * in.getShort());
            }
            case 0x21 -> {
                if (in.getLong() == linkClass) next.put(id, in.getLong(in.position() + 4));
                skip(in, in.getInt());
            }
            case 0x22 -> skip(in, 8 + 8 * in.getInt());
            case 0x23 -> {
                int length = in.getInt(), size = SIZES[in.get()];
                if (length == SQUARES.length && size == 4) {
                    Check.equal(java.nio.IntBuffer.wrap(SQUARES), in.asIntBuffer().limit(length));
                    squaresSeen++;
                }
                skip(in, length * size);
            }
            default -> throw new AssertionError("heap record " + tag);
        }
    }

    public static void main(String[] args) throws IOException {
        java.util.Arrays.setAll(SQUARES, i -> i * i);
        Link list = null;
        for (int i = 0; i < 777; i++) list = new Link(list, i);
        HotSpotDiagnosticMXBean diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        diagnostic.dumpHeap("live.hprof", true);
        Check.raises(IOException.class, () -> diagnostic.dumpHeap("live.hprof", true));
        Check.raises(IOException.class, () -> diagnostic.dumpHeap("no/such/directory.hprof", true));
        Check.raises(OutOfMemoryError.class, () -> System.out.println(new long[8 << 20].length));
        Check.equal(776, list.stamp);
        for (String file : new String[] {"live.hprof", "full.hprof"}) {
            Check.equal(777, longestList(file));
            Check.equal("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(Path.of(file))));
        }
        Check.equal(2, squaresSeen);
    }
}
