// output: constant 42
// output: array of 3
// output: Holder is initialized
// output: computed 42

/** javac copies a constant into its user, and an array has a class of its own: neither initializes Holder. */
public class ConstantsInitializeNothing {
    static class Holder {
        static final int CONSTANT = 42;
        static final Integer COMPUTED = 42;

        static { System.out.println("Holder is initialized"); }
    }

    public static void main(String[] args) {
        System.out.println("constant " + Holder.CONSTANT);
        System.out.println("array of " + new Holder[3].length);
        System.out.println("computed " + Holder.COMPUTED);
    }
}
