// output: Exception in thread "main" java.lang.IllegalStateException: on purpose
// output: the last thread ends
// output: the hook runs
// exit: 1

/** The VM outlives main until only daemons are left, and then runs the hooks. */
public class Shutdown {
    public static void main(String[] args) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook runs")));
        Thread daemon = new Thread(() -> {
            while (true) Thread.onSpinWait();
        });
        daemon.setDaemon(true);
        Thread main = Thread.currentThread();
        new Thread(() -> {
            while (main.isAlive()) Thread.yield();
            daemon.start();
            System.out.println("the last thread ends");
        }).start();
        throw new IllegalStateException("on purpose");
    }
}
