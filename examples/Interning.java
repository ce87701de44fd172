// output: built is the literal: false
// output: interned is the literal: true
// output: the first to be interned stands for all: true

/** Equal literals are one object, which intern() finds. */
public class Interning {
    public static void main(String[] args) {
        String literal = "roya";
        String built = new StringBuilder("ro").append("ya").toString();
        System.out.println("built is the literal: " + (built == literal));
        System.out.println("interned is the literal: " + (built.intern() == literal));
        String fresh = new StringBuilder("never").append(" seen").toString();
        System.out.println("the first to be interned stands for all: " + (fresh.intern() == fresh));
    }
}
