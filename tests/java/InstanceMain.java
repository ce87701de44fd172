// since: 21
// modes: -Xmixed
// flags: --enable-preview
// output: constructed first

/** The launcher makes an instance for a main method that is not static, and that need have no parameter. */
public class InstanceMain {
    private final String state = "constructed".toString();

    void main() {
        System.out.println(state + " first");
    }
}
