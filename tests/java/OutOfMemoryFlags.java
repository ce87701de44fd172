// modes: -Xmixed
// flags: -Xmx16m -XX:+ExitOnOutOfMemoryError -XX:OnOutOfMemoryError=uname
// output: Linux
// output: Terminating due to java.lang.OutOfMemoryError: Java heap space
// exit: 3

/** The flags act before the program can catch the error. */
public class OutOfMemoryFlags {
    static byte[] hoard;

    public static void main(String[] args) {
        Check.raises(OutOfMemoryError.class, () -> hoard = new byte[1 << 26]);
    }
}
