// output: Parent's statics
// output: Child's statics
// output: Parent's fields
// output: Parent's constructor sees 0
// output: Child's fields
// output: Child's constructor sees 7

/** Statics run once, parent first. Then each class in turn sets its fields and runs its constructor. */
public class InitializerOrder {
    static class Parent {
        static { System.out.println("Parent's statics"); }
        { System.out.println("Parent's fields"); }

        Parent() { System.out.println("Parent's constructor sees " + value()); }

        int value() { return -1; }
    }

    static class Child extends Parent {
        static { System.out.println("Child's statics"); }
        int value = 7;
        { System.out.println("Child's fields"); }

        Child() { System.out.println("Child's constructor sees " + value()); }

        @Override int value() { return value; }
    }

    public static void main(String[] args) {
        new Child();
    }
}
