// output: Prohibited package name: java.lang

/** Only the JDK's own loaders may define a class under java.*, whatever its bytes. */
public class CounterfeitString extends ClassLoader {
    public static void main(String[] args) throws Exception {
        byte[] bytes = Object.class.getResourceAsStream("String.class").readAllBytes();
        try {
            new CounterfeitString().defineClass("java.lang.String", bytes, 0, bytes.length);
        } catch (SecurityException refused) {
            System.out.println(refused.getMessage());
        }
    }
}
