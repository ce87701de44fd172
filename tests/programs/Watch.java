import static net.bytebuddy.matcher.ElementMatchers.named;

import java.util.concurrent.Semaphore;
import net.bytebuddy.agent.ByteBuddyAgent;
import net.bytebuddy.agent.builder.AgentBuilder;
import net.bytebuddy.asm.Advice;

/** An agent attaches, watches a method that another thread is running hot, and then takes its advice out again. */
public class Watch {
    static final Semaphore CHANGES = new Semaphore(0);

    static int price(int amount) {
        return amount * 2;
    }

    public static class Surcharge {
        @Advice.OnMethodExit
        static void exit(@Advice.Return(readOnly = false) int price) {
            price += 1;
        }
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(() -> {
            for (int last = 0, changes = 0, round = 0; changes < 2; round++) {
                int surcharge = price(round) - round * 2;
                if (surcharge != last) {
                    System.out.println("surcharge " + (last = surcharge));
                    changes++;
                    CHANGES.release();
                }
            }
        });
        worker.start();
        var instrumentation = ByteBuddyAgent.install();
        var transformer = new AgentBuilder.Default().disableClassFormatChanges()
                .with(AgentBuilder.RedefinitionStrategy.RETRANSFORMATION).type(named("Watch"))
                .transform((builder, type, loader, module, domain) -> builder.visit(Advice.to(Surcharge.class).on(named("price"))))
                .installOn(instrumentation);
        CHANGES.acquire();
        transformer.reset(instrumentation, AgentBuilder.RedefinitionStrategy.RETRANSFORMATION);
        worker.join();
    }
}
