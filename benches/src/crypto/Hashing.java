package crypto;

import static harness.Checksum.mix;

import harness.Kernel;
import harness.Rng;
import harness.Size;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Digests, checksums and an HMAC of messages from a few bytes to 32 KB. */
public final class Hashing {
    public static void main(String[] args) throws Exception {
        byte[] data = new byte[1 << 15];
        new java.util.Random(1).nextBytes(data);
        List<MessageDigest> digests = new ArrayList<>();
        for (String name : List.of("MD5", "SHA-1", "SHA-256", "SHA-512")) {
            digests.add(MessageDigest.getInstance(name));
        }
        List<Checksum> checksums = List.of(new CRC32(), new CRC32C(), new Adler32());
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(data, 0, 32, "HmacSHA256"));

        Kernel.run(new Size(args).work(10_000), (Rng rng) -> {
            int length = 1 + rng.below(data.length >> rng.below(10));
            mac.update(data, 0, length);
            long sum = ByteBuffer.wrap(mac.doFinal()).getLong();
            for (MessageDigest digest : digests) {
                digest.update(data, 0, length);
                sum = mix(sum, ByteBuffer.wrap(digest.digest()).getLong());
            }
            for (Checksum checksum : checksums) {
                checksum.reset();
                checksum.update(data, 0, length);
                sum = mix(sum, checksum.getValue());
            }
            return sum;
        });
    }
}
