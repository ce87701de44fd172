// modes: -Xmixed
import java.lang.ref.WeakReference;

/** Loaders that must agree on a name are bound to each other through third ones too, also after one is unloaded. */
public class LoaderConstraints extends ClassLoader {
    public static class Token {}

    public static class A {
        public void take(Token token) {}
    }

    public static class B extends A {
        @Override
        public void take(Token token) {}
    }

    public static class C extends B {
        @Override
        public void take(Token token) {}
    }

    public static class Left {
        public static void pass(Token token) {}
    }

    public static class Right {
        static {
            Left.pass(null);
        }
    }

    LoaderConstraints(ClassLoader parent) {
        super(parent);
    }

    Class<?> define(String simpleName) {
        byte[] bytes = Isolated.classFile("LoaderConstraints$" + simpleName);
        return defineClass(null, bytes, 0, bytes.length);
    }

    /** A loader under this one, with classes that are linked and initialised. None loads Token. */
    LoaderConstraints child(String... simpleNames) throws Exception {
        var child = new LoaderConstraints(this);
        for (String simpleName : simpleNames) Class.forName(child.define(simpleName).getName(), true, child);
        return child;
    }

    static void refusesOwnToken(LoaderConstraints loader) {
        String message = Check.raises(LinkageError.class, () -> loader.define("Token")).getMessage();
        Check.that(message.contains("loader constraint violation"), message);
    }

    public static void main(String[] args) throws Exception {
        var root = new LoaderConstraints(null);

        // Two agreements, which the last class merges.
        var a = root.child("A");
        var b = a.child("B");
        var left = b.child("Left");
        var right = left.child("Right");
        var unbound = left.child();
        var gone = new WeakReference<>(b.child("C"));
        var both = right.child("C", "Right");
        while (gone.get() != null) System.gc();
        a.define("Token");
        for (var loader : new LoaderConstraints[] {b, left, right, both}) refusesOwnToken(loader);
        Check.equal(unbound, unbound.define("Token").getClassLoader());
        Check.equal(a, Class.forName("LoaderConstraints$Token", false, both).getClassLoader());

        // Two agreements that have each settled on a class cannot be merged.
        var first = root.child("A");
        var second = first.child("B").child("Left");
        var third = second.child("Right");
        first.define("Token");
        second.define("Token");
        String message = Check.raises(LinkageError.class, () -> third.child("C", "Right")).getMessage();
        Check.that(message.contains("loader constraint violation"), message);
    }
}
