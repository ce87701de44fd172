import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/** Defines classes that each have a loader of their own, and so can be unloaded. */
final class Isolated extends ClassLoader {
    private Isolated() {}

    /** The class file of a test's class, by its binary name. The class is not loaded. */
    static byte[] classFile(String name) {
        try (InputStream file = getSystemResourceAsStream(name + ".class")) {
            return file.readAllBytes();
        } catch (IOException unreadable) {
            throw new UncheckedIOException(unreadable);
        }
    }

    static Class<?> define(byte[] classFile) {
        return new Isolated().defineClass(null, classFile, 0, classFile.length);
    }
}
