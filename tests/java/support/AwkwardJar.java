import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Writes awkward.jar: it has enough entries to need zip64, and only its versioned `Hello` is a class. */
final class AwkwardJar {
    static void add(ZipOutputStream jar, String name, byte[] content) throws IOException {
        jar.putNextEntry(new ZipEntry(name));
        jar.write(content);
    }

    public static void main(String[] args) throws IOException {
        try (var jar = new ZipOutputStream(new BufferedOutputStream(new FileOutputStream("awkward.jar")))) {
            jar.setLevel(0);
            for (int i = 0; i < 66_000; i++) add(jar, "filler/" + i, new byte[0]);
            add(jar, "META-INF/MANIFEST.MF", "Manifest-Version: 1.0\r\nMulti-Release: true\r\nMain-Class: He\r\n llo\r\n\r\n".getBytes());
            add(jar, "Hello.class", new byte[4]);
            add(jar, "META-INF/versions/11/Hello.class", AwkwardJar.class.getResourceAsStream("Hello.class").readAllBytes());
        }
    }
}
