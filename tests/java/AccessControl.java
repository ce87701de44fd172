// until: 21
// flags: -Djava.security.manager=allow

import java.security.AccessControlContext;
import java.security.AccessControlException;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;

/** The checks of a security manager see the same frames, whether interpreted or inlined. */
@SuppressWarnings("removal")
public class AccessControl {
    public static void main(String[] args) throws Throwable {
        var powerless = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, null)});
        PrivilegedAction<Void> exit = () -> {
            AccessController.checkPermission(new RuntimePermission("exitVM"));
            return null;
        };
        AccessController.doPrivileged(exit);
        Check.raises(AccessControlException.class, () -> AccessController.doPrivileged(exit, powerless));

        System.setSecurityManager(new SecurityManager());
        Check.raises(AccessControlException.class, () -> Class.forName("sun.misc.Unsafe"));
        Check.raises(AccessControlException.class, () -> sun.misc.Signal.class.getName());
    }
}
