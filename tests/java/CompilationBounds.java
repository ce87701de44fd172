// modes: -Xmixed
// flags: -Xbatch -XX:CompileThreshold=20 -Xlog:jit+compilation=info
// output: Huge::run is not compiled at tier 1: it is too large

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.lang.reflect.Method;

/** A method that would cost too much to compile goes on running as it is, and the log says why. */
public class CompilationBounds {
    private static final int NOPS = 40_000;

    /** A class whose method {@code int run(int)} has thousands of locals, and returns its argument after many nops. */
    static byte[] huge() throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeLong(0xcafebabe_0000_0034L);
        out.writeShort(8);
        for (String text : new String[] {"Huge", "java/lang/Object", "run", "(I)I", "Code"}) {
            out.writeByte(1);
            out.writeUTF(text);
        }
        out.write(new byte[] {7, 0, 1, 7, 0, 2});
        for (int word : new int[] {0x21, 6, 7, 0, 0, 1, 0x9, 3, 4, 1, 5}) out.writeShort(word);
        out.writeInt(NOPS + 14);
        out.writeShort(1);
        out.writeShort(2100);
        out.writeInt(NOPS + 2);
        out.write(new byte[NOPS]);
        out.write(new byte[] {0x1a, (byte) 0xac, 0, 0, 0, 0, 0, 0});
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        Method run = Isolated.define(huge()).getMethod("run", int.class);
        for (int i = 0; i < 100; i++) Check.equal(i, run.invoke(null, i));
    }
}
