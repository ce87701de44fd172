package crypto;

import harness.Kernel;
import harness.Size;
import java.math.BigInteger;
import java.util.Random;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** One primitive at a time, on inputs from a few bytes to 16 KB. Arguments: SIZE NAME. */
public final class Primitives {
    private static final byte[] DATA = new byte[1 << 14];

    private static Kernel cipher(String mode, int unit) throws Exception {
        Cipher cipher = Cipher.getInstance("AES/" + mode + "/NoPadding");
        IvParameterSpec vector = mode.equals("ECB") ? null : new IvParameterSpec(DATA, 0, 16);
        cipher.init(Cipher.DECRYPT_MODE, new SecretKeySpec(DATA, 0, 16, "AES"), vector);
        byte[] output = new byte[DATA.length];
        return rng -> cipher.doFinal(DATA, 0, (16 + rng.below(DATA.length - 16 >> rng.below(8))) / unit * unit, output) + output[0];
    }

    private static Kernel checksum(Checksum checksum) {
        return rng -> {
            checksum.reset();
            checksum.update(DATA, 0, rng.below(DATA.length >> rng.below(8)));
            return checksum.getValue();
        };
    }

    private static Kernel squares() {
        BigInteger[] numbers = new BigInteger[8];
        java.util.Arrays.setAll(numbers, i -> new BigInteger(1, DATA, 0, 64 + 56 * i));
        return rng -> {
            BigInteger number = numbers[rng.below(numbers.length)];
            return number.multiply(number).intValue();
        };
    }

    static Kernel named(String name) throws Exception {
        new Random(1).nextBytes(DATA);
        switch (name) {
            case "aes-ctr": return cipher("CTR", 1);
            case "aes-ecb": return cipher("ECB", 16);
            case "aes-cbc": return cipher("CBC", 16);
            case "crc32": return checksum(new CRC32());
            case "crc32c": return checksum(new CRC32C());
            case "squares": return squares();
            default: throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] args) throws Exception {
        Kernel.run(new Size(args).work(2_000_000), named(args[1]));
    }
}
