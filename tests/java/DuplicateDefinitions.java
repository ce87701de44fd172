// modes: -Xmixed
// flags: -XX:MaxMetaspaceSize=24m
/** Some libraries define a class whenever they need it, and catch the error. That must not use up the metaspace. */
public class DuplicateDefinitions extends ClassLoader {
    static class Twice {
        static final String A = "0123456789abcdef", B = A + A + A + A, C = B + B + B + B, D = C + C + C + C;
        static final String E = D + D + D + D, F = E + E + E + E;
    }

    Class<?> define(byte[] bytes) {
        return defineClass(null, bytes, 0, bytes.length);
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Isolated.classFile("DuplicateDefinitions$Twice");
        var loader = new DuplicateDefinitions();
        Class<?> first = loader.define(bytes);
        for (int total = 0; total < 48 << 20; total += bytes.length) {
            String message = Check.raises(LinkageError.class, () -> loader.define(bytes)).getMessage();
            Check.that(message.contains("duplicate class definition"), message);
        }
        Check.equal(first, loader.loadClass(first.getName()));
    }
}
