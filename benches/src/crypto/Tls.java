package crypto;

import static harness.Checksum.mix;

import harness.Kernel;
import harness.Rng;
import harness.Size;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.Signature;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult.HandshakeStatus;
import javax.net.ssl.TrustManagerFactory;
import javax.security.auth.x500.X500Principal;

/** TLS 1.3 connections between two engines in memory: an RSA handshake, then a few hundred AES-GCM records. */
public final class Tls {
    private static final int BUFFER = 1 << 16;
    private static final byte[] SHA256_WITH_RSA = {6, 9, 42, -122, 72, -122, -9, 13, 1, 1, 11, 5, 0};

    private static byte[] der(int tag, byte[]... parts) {
        ByteArrayOutputStream content = new ByteArrayOutputStream();
        for (byte[] part : parts) {
            content.writeBytes(part);
        }
        ByteBuffer out = ByteBuffer.allocate(4 + content.size()).put((byte) tag);
        if (content.size() >= 256) {
            out.put((byte) 0x82).put((byte) (content.size() >> 8));
        } else if (content.size() >= 128) {
            out.put((byte) 0x81);
        }
        out.put((byte) content.size()).put(content.toByteArray());
        return java.util.Arrays.copyOf(out.array(), out.position());
    }

    private static byte[] time(String text) {
        return der(0x17, text.getBytes(StandardCharsets.US_ASCII));
    }

    /** The JDK has no public way to make a certificate. */
    private static Certificate selfSigned(KeyPair keys) throws Exception {
        byte[] name = new X500Principal("CN=localhost").getEncoded();
        byte[] algorithm = der(0x30, SHA256_WITH_RSA);
        byte[] validity = der(0x30, time("000101000000Z"), time("491231000000Z"));
        byte[] body = der(0x30, der(2, new byte[] {1}), algorithm, name, validity, name, keys.getPublic().getEncoded());
        Signature signer = Signature.getInstance("SHA256withRSA");
        signer.initSign(keys.getPrivate());
        signer.update(body);
        byte[] whole = der(0x30, body, algorithm, der(3, new byte[1], signer.sign()));
        return CertificateFactory.getInstance("X.509").generateCertificate(new ByteArrayInputStream(whole));
    }

    private static SSLContext context() throws Exception {
        KeyPairGenerator generator = KeyPairGenerator.getInstance("RSA");
        generator.initialize(2048);
        KeyPair keys = generator.generateKeyPair();
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry("server", keys.getPrivate(), new char[0], new Certificate[] {selfSigned(keys)});
        KeyManagerFactory own = KeyManagerFactory.getInstance("SunX509");
        own.init(store, new char[0]);
        TrustManagerFactory trusted = TrustManagerFactory.getInstance("SunX509");
        trusted.init(store);
        SSLContext context = SSLContext.getInstance("TLSv1.3");
        context.init(own.getKeyManagers(), trusted.getTrustManagers(), null);
        return context;
    }

    /** Lets an engine read all of {@code in} and answer into {@code out}. */
    private static void serve(SSLEngine engine, ByteBuffer in, ByteBuffer out, ByteBuffer received) throws Exception {
        in.flip();
        received.clear();
        while (true) {
            HandshakeStatus status = engine.getHandshakeStatus();
            if (status == HandshakeStatus.NEED_TASK) {
                engine.getDelegatedTask().run();
            } else if (status == HandshakeStatus.NEED_WRAP) {
                engine.wrap(ByteBuffer.allocate(0), out);
            } else if (in.hasRemaining()) {
                engine.unwrap(in, received);
            } else {
                break;
            }
        }
        in.clear();
    }

    public static void main(String[] args) throws Exception {
        SSLContext context = context();
        byte[] data = new byte[16_000];
        new java.util.Random(1).nextBytes(data);
        ByteBuffer up = ByteBuffer.allocate(BUFFER), down = ByteBuffer.allocate(BUFFER);
        ByteBuffer received = ByteBuffer.allocate(BUFFER);

        Kernel.run(new Size(args).work(40), (Rng rng) -> {
            SSLEngine client = context.createSSLEngine(), server = context.createSSLEngine();
            client.setUseClientMode(true);
            server.setUseClientMode(false);
            client.setEnabledCipherSuites(new String[] {"TLS_AES_128_GCM_SHA256"});
            client.beginHandshake();
            do {
                serve(client, down, up, received);
                serve(server, up, down, received);
            } while (down.position() > 0);
            long sum = 0;
            for (int i = 0; i < 400; i++) {
                client.wrap(ByteBuffer.wrap(data, 0, 8 + rng.below(data.length - 8 >> rng.below(5))), up);
                serve(server, up, down, received);
                sum = mix(sum, received.getLong(received.position() - 8));
            }
            return sum;
        });
    }
}
