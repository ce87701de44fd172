// flags: -Xmx32m -Xss256k -XX:MaxMetaspaceSize=24m
// output: stack: java.lang.StackOverflowError
// output: heap: java.lang.OutOfMemoryError: Java heap space
// output: metaspace: java.lang.OutOfMemoryError: Metaspace
// output: still running

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;

/** Fills the stack, the heap and metaspace in turn. Each gives an error that the program outlives. */
public class RunningOut extends ClassLoader {
    static int recurse() {
        return recurse() + 1;
    }

    static Object defineClass() throws IOException {
        byte[] bytes = RunningOut.class.getResourceAsStream("RunningOut.class").readAllBytes();
        return new RunningOut().defineClass(null, bytes, 0, bytes.length);
    }

    static void hoard(Callable<?> make) throws Exception {
        for (List<Object> all = new ArrayList<>(); ; ) {
            all.add(make.call());
        }
    }

    static void fill(String what, Callable<?> make) throws Exception {
        try {
            hoard(make);
        } catch (VirtualMachineError error) {
            System.out.println(what + ": " + error);
        }
    }

    public static void main(String[] args) throws Exception {
        fill("stack", RunningOut::recurse);
        fill("heap", () -> new long[1000]);
        fill("metaspace", RunningOut::defineClass);
        System.out.println("still running");
    }
}
