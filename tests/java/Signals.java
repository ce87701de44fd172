// modes: -Xmixed
// output: the hook runs
// exit: 143

import java.util.concurrent.SynchronousQueue;
import sun.misc.Signal;

/** Java handlers get their signals, the VM keeps its own, and SIGTERM shuts down in order. */
public class Signals {
    public static void main(String[] args) throws Exception {
        SynchronousQueue<Signal> received = new SynchronousQueue<>();
        Signal.handle(new Signal("USR2"), signal -> {
            while (!received.offer(signal)) Thread.yield();
        });
        Signal.raise(new Signal("USR2"));
        Check.equal(12, received.take().getNumber());
        Check.raises(IllegalArgumentException.class, () -> Signal.handle(new Signal("SEGV"), signal -> {}));
        Check.raises(IllegalArgumentException.class, () -> new Signal("NONE"));

        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook runs")));
        Signal.raise(new Signal("TERM"));
        Thread.currentThread().join();
    }
}
