package harness;

import java.util.concurrent.atomic.AtomicLong;
import org.openjdk.jmh.annotations.*;
import org.openjdk.jmh.infra.Blackhole;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** JMH runs two benchmarks, and its profiler sees the allocation that a black hole keeps alive. */
@State(Scope.Benchmark)
public class Harness {
    private final AtomicLong counter = new AtomicLong();

    @Benchmark
    public void allocate(Blackhole hole) {
        hole.consume(new long[14]);
    }

    @Benchmark
    @Threads(2)
    public long count() {
        return counter.incrementAndGet();
    }

    public static void main(String[] args) throws Exception {
        TimeValue time = TimeValue.milliseconds(300);
        var options = new OptionsBuilder().forks(1).warmupIterations(2).warmupTime(time).measurementIterations(2).measurementTime(time);
        for (RunResult result : new Runner(options.addProfiler("gc").verbosity(VerboseMode.SILENT).shouldFailOnError(true).build()).run()) {
            long bytes = Math.round(result.getSecondaryResults().get("gc.alloc.rate.norm").getScore() / 8) * 8;
            System.out.println(result.getParams().getBenchmark() + " " + (result.getPrimaryResult().getScore() > 0) + " " + bytes);
        }
    }
}
