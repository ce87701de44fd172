// collectors: all
// modes: -Xmixed
// flags: -XX:MaxDirectMemorySize=8m
// flags: -XX:MaxDirectMemorySize=8m -XX:+DisableExplicitGC
// flags: -XX:MaxDirectMemorySize=8m -XX:+ExplicitGCInvokesConcurrent

import java.nio.ByteBuffer;

/** Dead direct buffers are freed when their limit is reached, though the heap has no need to collect. */
public class DirectBufferChurn {
    public static void main(String[] args) {
        for (int i = 0; i < 50; i++) {
            Check.equal(i, ByteBuffer.allocateDirect(1 << 20).putInt(1000, i).getInt(1000));
        }
    }
}
