// modes: -Xmixed
// flags: -Xverify:remote
// flags: -Xverify:all
import java.util.List;
import java.util.concurrent.FutureTask;

/** Classes of the platform and application loaders' modules look the same whether the VM or the JDK loads them. */
public class ImageClasses {
    public static void main(String[] args) throws Exception {
        ClassLoader platform = ClassLoader.getPlatformClassLoader();
        Class<?> first = Class.forName("java.sql.Date", false, platform);
        List<String> names = List.of("Time", "Timestamp", "Blob", "Clob", "Types", "Struct", "Ref", "RowId", "Array");
        FutureTask<Object> byJava = new FutureTask<>(() -> {
            for (String name : names) platform.loadClass("java.sql." + name);
            return null;
        });
        new Thread(byJava).start();
        for (String name : names) {
            Class<?> later = Class.forName("java.sql." + name, false, platform);
            Check.that(later == platform.loadClass(later.getName()) && later.getClassLoader() == platform, "one class");
            Check.that(later.getProtectionDomain() == first.getProtectionDomain(), "one protection domain");
            Check.that(later.getModule() == first.getModule() && later.getPackage() == first.getPackage(), "one package");
        }
        byJava.get();
        Check.raises(ClassNotFoundException.class, () -> Class.forName("java.sql.Missing", false, platform));
        Check.raises(ClassNotFoundException.class, () -> Class.forName("java.lang.Missing", false, platform));
    }
}
