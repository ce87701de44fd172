// until: 17
// modes: -Xint -Xmixed
// flags: --add-modules=jdk.incubator.foreign

import java.nio.ByteBuffer;
import jdk.incubator.foreign.ResourceScope;

/** A shared scope closes while another thread is busy with an unrelated buffer. */
public class SharedScope {
    public static void main(String[] args) throws Exception {
        Threads.daemon("bystander", () -> {
            for (ByteBuffer buffer = ByteBuffer.allocateDirect(8); ; ) buffer.putInt(0, buffer.getInt(0) + 1);
        });
        for (int i = 0; i < 50; i++) {
            ResourceScope scope = ResourceScope.newSharedScope();
            scope.close();
            Check.that(!scope.isAlive(), "the scope is closed");
        }
    }
}
