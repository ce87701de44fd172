package harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;

/** A class whose source is too repetitive to keep, and a loader to define it in. */
public final class Source extends ClassLoader {
    private Source() {
        super(Source.class.getClassLoader());
    }

    /** The class file of {@code public class Generated} followed by the text. */
    public static byte[] compile(String text) throws IOException {
        Path directory = Files.createTempDirectory("generated");
        Path source = Files.writeString(directory.resolve("Generated.java"), "public class Generated " + text);
        Report.check(ToolProvider.getSystemJavaCompiler().run(null, null, null, source.toString()) == 0, "valid source");
        Path output = directory.resolve("Generated.class");
        byte[] bytes = Files.readAllBytes(output);
        for (Path path : new Path[] {source, output, directory}) {
            Files.delete(path);
        }
        return bytes;
    }

    /** An instance of the class, in a loader of its own. */
    public static Object instantiate(byte[] bytes) throws ReflectiveOperationException {
        return new Source().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }
}
