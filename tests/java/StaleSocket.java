// modes: -Xmixed
// output: command: StaleSocket child
import java.util.ArrayList;
import java.util.List;

/** Tools attach to a VM although a killed process with the same id has left its socket behind. */
public class StaleSocket {
    public static void main(String[] args) throws Exception {
        List<String> command = new ArrayList<>();
        if (args.length == 0) {
            command.addAll(List.of("sh", "-c", "umask 077; : > /tmp/.java_pid$$; exec \"$@\"", "sh"));
            command.addAll(Child.command("StaleSocket", "child"));
        } else {
            String self = Long.toString(ProcessHandle.current().pid());
            command.addAll(List.of(System.getProperty("java.home") + "/bin/jcmd", self, "VM.command_line"));
        }
        System.exit(new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
