// args: one two
// output: Hello from roya 64-Bit Server VM: one two

public class Hello {
    public static void main(String[] args) {
        System.out.print("Hello from ");
        System.out.print(System.getProperty("java.vm.name"));
        System.out.print(": ");
        System.out.println(String.join(" ", args));
    }
}
