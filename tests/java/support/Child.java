import java.util.ArrayList;
import java.util.List;

/** Runs a class in a child JVM, found through java.home as build tools find it. */
final class Child {
    public static void main(String[] args) throws Exception {
        List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java", "-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(args));
        System.exit(new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
