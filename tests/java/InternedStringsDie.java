// collectors: all
// modes: -Xmixed
// flags: -Xmx8m -Xss256k -XX:+ExplicitGCInvokesConcurrent

import java.lang.ref.WeakReference;

/** The string table holds its strings weakly, in young pauses and in markings. */
public class InternedStringsDie {
    public static void main(String[] args) {
        String kept = ("kept " + args.length).intern();
        String old = ("old " + args.length).intern();
        WeakReference<String> watcher = new WeakReference<>(old);
        for (int i = 0; i < 400_000; i++) ("far more than the heap holds " + i).intern();
        System.gc();
        Check.that(watcher.get() == old, "a string in use stays");
        old = null;
        System.gc();
        Check.that(watcher.get() == null, "an old string dies");
        Check.that(kept == ("kept " + args.length).intern(), "identity survives moves");
    }
}
