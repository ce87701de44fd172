// modes: -Xmixed
// flags: -Xbatch -XX:+PrintCompilation -XX:CompileCommand=compileonly,NestedLocksCompile::twice
// output: 3       NestedLocksCompile::twice
// output: 4       NestedLocksCompile::twice
// absent: SKIPPED

/** A method that locks one object twice reaches both tiers. */
public class NestedLocksCompile {
    static int twice(int[] lock) {
        synchronized (lock) {
            synchronized (lock) {
                return ++lock[0];
            }
        }
    }

    public static void main(String[] args) {
        int[] counter = new int[1];
        for (int i = 1; i <= 100_000; i++) Check.equal(i, twice(counter));
    }
}
