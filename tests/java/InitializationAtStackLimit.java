/** A class with no static initialiser does not fail for good by being first used with almost no stack left. */
public class InitializationAtStackLimit {
    interface Marker {}

    static class Parent {}

    static class Child extends Parent implements Marker {}

    static Object descend() {
        try {
            return descend();
        } catch (StackOverflowError overflow) {
            return new Child();
        }
    }

    public static void main(String[] args) {
        // Loading is not what is tested, and needs much more stack.
        Check.equal(0, Child.class.getDeclaredFields().length);
        Check.equal(Child.class, descend().getClass());
    }
}
