// modes: -Xmixed
import java.io.DataInputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** The class library reads the JDK's image through the VM's one mapping of it. */
public class ImageResources {
    public static void main(String[] args) throws Exception {
        try (DataInputStream in = new DataInputStream(Object.class.getResourceAsStream("Object.class"))) {
            Check.equal(0xcafebabe, in.readInt());
        }
        Check.that(Object.class.getResourceAsStream("Missing.class") == null, "there is no such file");
        String maps = Files.readString(Path.of("/proc/self/maps"));
        Check.equal(1L, maps.lines().filter(line -> line.endsWith("/lib/modules")).count());
    }
}
