/** Starts threads whose failure is the test's: it ends the process. */
final class Threads {
    private Threads() {}

    static Thread start(Check.Action body) {
        Thread thread = new Thread(guarded(body));
        thread.start();
        return thread;
    }

    static Thread daemon(String name, Check.Action body) {
        Thread thread = new Thread(guarded(body), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static Runnable guarded(Check.Action body) {
        return () -> {
            try {
                body.run();
            } catch (Throwable failure) {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        };
    }
}
