// flags: -XX:+SafepointTimeout -XX:SafepointTimeoutDelay=0
// modes: -Xint
// output: Timed out waiting for safepoint "GC". Still running:
// output: "spinner"

/** With more busy threads than processors, some miss a deadline of zero, and are named. */
public class SafepointTimeout {
    static volatile boolean done;

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < Runtime.getRuntime().availableProcessors() + 2; i++) {
            new Thread(() -> {
                while (!done) {}
            }, "spinner").start();
        }
        for (int i = 0; i < 10; i++) {
            Thread.sleep(5);
            System.gc();
        }
        done = true;
    }
}
