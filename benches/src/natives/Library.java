package natives;

import java.net.URISyntaxException;
import java.nio.file.Path;

/** The shared library that {@code compare} builds from calls.c. */
final class Library {
    private Library() {}

    static Path path() {
        try {
            return Path.of(Library.class.getResource("/libcalls.so").toURI());
        } catch (URISyntaxException e) {
            throw new AssertionError(e);
        }
    }
}
