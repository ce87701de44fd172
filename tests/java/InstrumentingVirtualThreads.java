// since: 21
// modes: -Xmixed
// absent: ASSERTION FAILED

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** A transformer runs on the virtual thread that loads or retransforms a class, and may block there. */
public class InstrumentingVirtualThreads implements ClassFileTransformer {
    static final String TARGET = "InstrumentingVirtualThreads$Target";
    static final Set<Thread> TRANSFORMING = ConcurrentHashMap.newKeySet();
    static Instrumentation agent;

    public static class Target implements Supplier<String> {
        @Override
        public String get() {
            return "AAA";
        }
    }

    public static void premain(String options, Instrumentation instrumentation) {
        agent = instrumentation;
        agent.addTransformer(new InstrumentingVirtualThreads(), true);
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        // A class that is defined without a name is shown without one.
        if (name != null && !name.equals(TARGET)) return null;
        TRANSFORMING.add(Thread.currentThread());
        Thread.yield();
        LockSupport.parkNanos(100_000);
        return Instrumenting.edit(bytes, "AAA", "BBB");
    }

    static Object loadAndRetransform() throws Exception {
        // The second load shows that the first has left the thread able to transform.
        for (int round = 0; round < 2; round++) {
            Class<?> target = Isolated.define(Isolated.classFile(TARGET));
            Supplier<?> instance = (Supplier<?>) target.getConstructor().newInstance();
            Check.equal("BBB", instance.get());
            Check.that(TRANSFORMING.remove(Thread.currentThread()), "the loading thread transforms");
            Thread.sleep(1);
            agent.retransformClasses(target);
            Check.that(TRANSFORMING.remove(Thread.currentThread()), "the retransforming thread transforms");
            Check.equal("BBB", instance.get());
        }
        return null;
    }

    public static void main(String[] args) throws Exception {
        if (agent == null) {
            Child.writeAgentJar(InstrumentingVirtualThreads.class);
            List<String> command = Child.command("-javaagent:agent.jar", "InstrumentingVirtualThreads");
            Check.equal(0, new ProcessBuilder(command).inheritIO().start().waitFor());
            return;
        }
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            var tasks = Stream.generate(() -> threads.submit(InstrumentingVirtualThreads::loadAndRetransform)).limit(20).toList();
            for (Future<?> task : tasks) task.get();
        }
    }
}
