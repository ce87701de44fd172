// collectors: all
// modes: -Xmixed

import java.nio.file.Files;
import java.nio.file.Path;

/** Collections go on while nobody reads the pipe that their log goes to. */
public class StalledGcLog {
    static Object sink;

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            for (int i = 0; i < 200_000; i++) sink = new byte[1000];
            Files.delete(Path.of(args[0]));
            return;
        }
        Path unfinished = Files.createTempFile("unfinished", null);
        Process child = new ProcessBuilder(Child.command("-Xlog:gc*=debug", "-Xmn1m", "StalledGcLog", unfinished.toString())).start();
        while (Files.exists(unfinished) && child.isAlive()) Thread.sleep(10);
        Check.that(child.getInputStream().readAllBytes().length > 1 << 16, "the log was more than the pipe holds");
        Check.equal(0, child.waitFor());
    }
}
