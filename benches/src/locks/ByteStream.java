package locks;

import harness.Report;
import harness.Rounds;
import harness.Size;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.Random;

/** One thread reads a byte at a time. Arguments: SIZE, then "plain" for a stream that is not synchronized. */
public final class ByteStream {
    static volatile InputStream published;

    private static final class Plain extends ByteArrayInputStream {
        Plain(byte[] bytes) {
            super(bytes);
        }

        @Override
        public int read() {
            return pos < count ? buf[pos++] & 0xff : -1;
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] input = new byte[1 << 20];
        new Random(1).nextBytes(input);
        int passes = new Size(args).work(200);
        boolean plain = args.length > 1 && args[1].equals("plain");
        Report.checksum(Rounds.median(() -> {
            long sum = 0;
            for (int pass = 0; pass < passes; pass++) {
                published = plain ? new Plain(input) : new ByteArrayInputStream(input);
                InputStream stream = published;
                for (int next; (next = stream.read()) >= 0; ) {
                    sum = sum * 31 + next;
                }
            }
            return sum;
        }));
    }
}
