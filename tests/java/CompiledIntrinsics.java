// flags: -Xbatch -XX:CompileThreshold=10
// modes: -Xmixed
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.MessageDigest;
import java.security.Signature;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.ChaCha20ParameterSpec;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** The leaves that compiled code calls give what the JDK's own code gave in the first, mostly interpreted, round. */
public class CompiledIntrinsics {
    static final byte[] NEAR_CARRY = BigInteger.valueOf(-3).shiftLeft(120).subtract(BigInteger.TWO).toByteArray();
    static final double[] ROUNDED = {
        0, 0.5, 2.5, Math.nextDown(0.5), Math.nextUp(0.5), Math.nextDown(0.5f), 0x1p23 + 1, 0x1p31, 0x1p52 + 1, 0x1p52 - 0.5, 0x1p63,
        Double.MIN_VALUE, Float.MIN_VALUE, Double.MAX_VALUE, Float.MAX_VALUE, Double.NaN
    };

    static Object[] results(byte[] bytes) throws Exception {
        List<Object> results = new ArrayList<>();
        String latin = new String(bytes, StandardCharsets.ISO_8859_1), wide = latin + '\u20ac';
        results.addAll(List.of(latin.hashCode(), wide.hashCode(), Arrays.hashCode(bytes), latin.toCharArray()));
        results.addAll(List.of(latin.indexOf(latin.substring(40, 45)), wide.indexOf('\u20ac'), latin.compareTo(wide)));
        results.addAll(List.of(wide.indexOf(latin.substring(900, 903)), wide.indexOf(wide.substring(1190)), wide.indexOf("\u20ac!", 7)));
        for (int length = 0; length <= 18; length++) {
            String start = latin.substring(0, length);
            for (int i = 0; i <= 18; i++) results.add(start.indexOf(latin.charAt(i)));
            results.addAll(List.of(start.indexOf(0), start.indexOf(latin.charAt(3) ^ 1), start.indexOf(latin.substring(9, 12))));
        }
        for (Class<?> type : List.of(int.class, int[].class, List.class, Object.class, Thread.State.class, ArrayList.class)) {
            results.addAll(Arrays.asList(type.getModifiers(), type.getSuperclass()));
        }
        Object[] mixed = latin.chars().mapToObj(c -> c % 9 == 0 ? null : c % 2 == 0 ? (Object) c : (Object) (long) c).toArray();
        Number[] numbers = new Number[mixed.length];
        mixed[700] = latin;
        Check.raises(ArrayStoreException.class, () -> System.arraycopy(mixed, 5, numbers, 0, 900));
        Check.equal(Arrays.copyOf(Arrays.copyOfRange(mixed, 5, 700), mixed.length), numbers);
        results.add(wide.getBytes(StandardCharsets.ISO_8859_1));
        for (Checksum sum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            sum.update(bytes, 3, 100);
            sum.update(bytes, 1, 1150);
            results.add(sum.getValue());
        }
        for (String algorithm : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA3-256")) results.add(MessageDigest.getInstance(algorithm).digest(bytes));
        for (int keyBytes = 16; keyBytes <= 32; keyBytes += 8) {
            SecretKeySpec key = new SecretKeySpec(bytes, 0, keyBytes, "AES");
            Cipher gcm = Cipher.getInstance("AES/GCM/NoPadding"), plain = Cipher.getInstance("AES/ECB/NoPadding");
            gcm.init(Cipher.ENCRYPT_MODE, key, new GCMParameterSpec(128, bytes, 0, 12));
            plain.init(Cipher.DECRYPT_MODE, key);
            Cipher counter = Cipher.getInstance("AES/CTR/NoPadding");
            counter.init(Cipher.ENCRYPT_MODE, key, new IvParameterSpec(NEAR_CARRY));
            results.addAll(List.of(counter.update(bytes), counter.update(bytes, 0, 8), counter.doFinal(bytes, 1, 32)));
            counter.init(Cipher.ENCRYPT_MODE, key, new IvParameterSpec(bytes, 0, 16));
            for (int length = 0; length < 600; length += 1 + length / 3) results.add(counter.update(bytes, 5, length));
            byte[] inPlace = bytes.clone();
            counter.doFinal(inPlace, 9, 777, inPlace, 2);
            results.add(inPlace);
            Cipher chained = Cipher.getInstance("AES/CBC/NoPadding");
            for (int direction : new int[] {Cipher.ENCRYPT_MODE, Cipher.DECRYPT_MODE}) {
                chained.init(direction, key, new IvParameterSpec(NEAR_CARRY));
                results.addAll(List.of(chained.update(bytes), chained.update(bytes, 3, 16), chained.doFinal(bytes, 1, 112)));
            }
            results.addAll(List.of(gcm.doFinal(bytes), plain.doFinal(bytes)));
            for (int length = keyBytes; length < 700; length += 48) {
                chained.init(Cipher.DECRYPT_MODE, key, new IvParameterSpec(NEAR_CARRY));
                gcm.init(Cipher.ENCRYPT_MODE, key, new GCMParameterSpec(128, bytes, length, 12));
                plain.init(length / 48 % 2 == 0 ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, key);
                results.add(plain.doFinal(bytes, 3, length & -16));
                results.addAll(List.of(chained.doFinal(bytes, 0, length & -16), gcm.doFinal(bytes, 0, length)));
            }
        }
        results.add(sealed(bytes, bytes));
        // Bits that are all set make Poly1305 carry most.
        byte[] ones = new byte[bytes.length];
        Arrays.fill(ones, (byte) -1);
        results.add(sealed(ones, Arrays.copyOf(ones, 33)));
        Cipher stream = Cipher.getInstance("ChaCha20");
        stream.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes, 0, 32, "ChaCha20"), new ChaCha20ParameterSpec(new byte[12], -3));
        results.add(stream.doFinal(bytes));
        BigInteger big = new BigInteger(1, bytes, 0, 160).setBit(0);
        results.addAll(List.of(big.pow(2), big.multiply(big.shiftRight(700)), big.shiftRight(9).modPow(BigInteger.valueOf(0x1234_5678_9abcL), big)));
        for (double number : ROUNDED) {
            results.addAll(List.of(Math.round(number), Math.round(-number), Math.round((float) number), Math.round((float) -number)));
            for (double other : ROUNDED) {
                for (int signs = 0; signs < 4; signs++) checkExtremes(signs % 2 == 0 ? number : -number, signs < 2 ? other : -other);
            }
        }
        results.addAll(List.of(Math.sin(bytes[0]), Math.pow(1.1, bytes[1]), Math.log(bytes[2] + 200)));
        return results.toArray();
    }

    static void checkExtremes(double a, double b) {
        boolean isOrdered = a == a && b == b, isLess = Double.compare(a, b) < 0;
        double least = !isOrdered ? Double.NaN : isLess ? a : b, most = !isOrdered ? Double.NaN : isLess ? b : a;
        if (!isOrdered && (a == a || b == b)) Check.equal(Double.doubleToRawLongBits(a == a ? b : a), Double.doubleToRawLongBits(Math.max(a, b)));
        Check.equal(List.of(least, most), List.of(Math.min(a, b), Math.max(a, b)));
        Check.equal(List.of((float) least, (float) most), List.of(Math.min((float) a, (float) b), Math.max((float) a, (float) b)));
    }

    static byte[] sealed(byte[] header, byte[] text) throws Exception {
        Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(header, 7, 32, "ChaCha20"), new IvParameterSpec(header, 0, 12));
        cipher.updateAAD(header, 0, 21);
        cipher.updateAAD(header);
        return cipher.doFinal(text);
    }

    /** Boxes are sorted by other code. */
    static void sort(Random random, int length) {
        double[] odd = {Double.NaN, -0.0, 0.0, Double.NEGATIVE_INFINITY, -Double.MIN_VALUE};
        double[] doubles = random.doubles(length, -9, 9).map(x -> x > 8 ? odd[random.nextInt(odd.length)] : x).toArray();
        long[] longs = random.longs(length).toArray();
        int[] ints = random.ints(length).toArray();
        float[] floats = new float[length];
        for (int i = 0; i < length; i++) floats[i] = (float) doubles[i];
        Object[] arrays = {doubles, longs, ints, floats};
        Object[][] expected = Arrays.stream(arrays).map(CompiledIntrinsics::boxes).peek(Arrays::sort).toArray(Object[][]::new);
        Arrays.sort(doubles);
        Arrays.parallelSort(longs);
        Arrays.sort(ints);
        Arrays.sort(floats);
        Check.equal(expected, Arrays.stream(arrays).map(CompiledIntrinsics::boxes).toArray(Object[][]::new));
    }

    /** A long sort gives way to each safepoint, and is taken up again. */
    static void sortAmongSafepoints(Random random) throws Exception {
        int[] ints = random.ints(1_000_000).toArray();
        long sum = Arrays.stream(ints).asLongStream().sum();
        Thread sorter = Threads.start(() -> Arrays.sort(ints));
        while (sorter.isAlive()) {
            Thread.getAllStackTraces();
            Thread.sleep(1);
        }
        Check.equal(sum, Arrays.stream(ints).asLongStream().sum());
        Check.that(IntStream.range(1, ints.length).allMatch(i -> ints[i - 1] <= ints[i]), "the order");
    }

    /** A wrong product would take a point off the curve. */
    static void sign(byte[] bytes) throws Exception {
        KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
        generator.initialize(256);
        KeyPair keys = generator.generateKeyPair();
        Signature signature = Signature.getInstance("SHA256withECDSA");
        for (int round = 0; round < 10; round++) {
            signature.initSign(keys.getPrivate());
            signature.update(bytes);
            byte[] signed = signature.sign();
            signature.initVerify(keys.getPublic());
            signature.update(bytes);
            Check.that(signature.verify(signed), "the signature");
        }
    }

    static Object[] boxes(Object array) {
        return IntStream.range(0, Array.getLength(array)).mapToObj(index -> Array.get(array, index)).toArray();
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(6);
        for (int length = 0; length < 200; length += 3) sort(random, length);
        sort(random, 20_000);
        sortAmongSafepoints(random);
        byte[] bytes = new byte[1200];
        new Random(5).nextBytes(bytes);
        sign(bytes);
        Object[] first = results(bytes);
        for (int round = 0; round < 40; round++) Check.equal(first, results(bytes));
        for (int i = 0; i < 500; i++) {
            int to = i % 100 == 99 ? 1201 : 1200;
            try {
                Arrays.fill(bytes, 1, to, (byte) i);
                Check.that(to == 1200 && bytes[1199] == (byte) i, "a fill within bounds");
            } catch (ArrayIndexOutOfBoundsException e) {
                Check.equal(1201, to);
            }
        }
    }
}
