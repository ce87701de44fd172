// output: first: call 1
// output: first: call 2
// output: second: call 1
// output: the same class: false

import java.util.function.Supplier;

/** A class is a name and a loader. A new loader gives a new class, with statics of its own. */
public class HotReload extends ClassLoader {
    public static class Plugin implements Supplier<String> {
        static int calls;

        @Override public String get() { return "call " + ++calls; }
    }

    static Supplier<?> load() throws Exception {
        byte[] bytes = HotReload.class.getResourceAsStream("HotReload$Plugin.class").readAllBytes();
        return (Supplier<?>) new HotReload().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    public static void main(String[] args) throws Exception {
        Supplier<?> first = load();
        System.out.println("first: " + first.get());
        System.out.println("first: " + first.get());
        Supplier<?> second = load();
        System.out.println("second: " + second.get());
        System.out.println("the same class: " + (first.getClass() == second.getClass()));
    }
}
