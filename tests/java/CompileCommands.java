// flags: -Xbatch -XX:+PrintCompilation -XX:CompileCommand=exclude,CompileCommands::shunned -XX:CompileCommand=print,*::shown -XX:CompileCommand=nonsense
// modes: -Xmixed
// output: CompileCommands::shown (
// output: Compiled method
// output: ret
// absent: CompileCommands::shunned

/** Commands keep a method from the compiler and print another's code. A senseless one is only reported. */
public class CompileCommands {
    static int shunned(int i) {
        return i * 2;
    }

    static int shown(int i) {
        return i * 3;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 2000; i++) Check.equal(i * 5, shunned(i) + shown(i));
    }
}
