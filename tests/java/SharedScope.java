// until: 17
// modes: -Xint -Xmixed
// flags: --add-modules=jdk.incubator.foreign

import java.nio.ByteBuffer;

/** A shared scope closes while another thread is busy with an unrelated buffer. */
public class SharedScope {
    public static void main(String[] args) throws Exception {
        Thread bystander = new Thread(() -> {
            for (ByteBuffer buffer = ByteBuffer.allocateDirect(8); ; ) buffer.putInt(0, buffer.getInt(0) + 1);
        });
        bystander.setDaemon(true);
        bystander.start();
        // By reflection, so that the tests compile without the incubating module.
        Class<?> scopes = Class.forName("jdk.incubator.foreign.ResourceScope");
        for (int i = 0; i < 50; i++) {
            AutoCloseable scope = (AutoCloseable) scopes.getMethod("newSharedScope").invoke(null);
            scope.close();
            Check.equal(false, scopes.getMethod("isAlive").invoke(scope));
        }
    }
}
