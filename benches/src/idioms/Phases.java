package idioms;

import harness.Kernel;
import harness.Rng;
import java.util.Map;

/** Programs whose hot code first runs long after the method around it was compiled. */
final class Phases {
    private static final int LAST_PHASE = 4;
    private static final int STEPS_PER_PHASE = 100;
    private static final String TEXT = String.join(" ", new Rng(1).words(1000));

    private interface Phased {
        long step(int phase, int operand);
    }

    static void addTo(Map<String, Kernel> all) {
        int[] numbers = Idioms.numbers(new Rng(1), 4096, 1 << 16);
        int[] results = new int[numbers.length];
        all.put("late-loops", inPhases(100, (phase, operand) -> transform(phase, numbers, results, operand)));
        all.put("late-cases", inPhases(20_000, Phases::evaluate));
        all.put("late-arms", inPhases(20_000, Phases::choose));
        all.put("late-scan", inPhases(20, (phase, operand) -> phase < LAST_PHASE ? operand : digits(operand & 7)));
        all.put("growing-loops", inPhases(100, (phase, operand) -> scale(numbers, results, phase < LAST_PHASE ? 3 : 4096, operand)));
    }

    /** The first step runs the earlier phases too. */
    private static Kernel inPhases(int calls, Phased work) {
        int[] passed = {0};
        return rng -> {
            for (; passed[0] < LAST_PHASE * STEPS_PER_PHASE; passed[0]++) {
                repeat(work, passed[0] / STEPS_PER_PHASE, passed[0], calls);
            }
            return repeat(work, LAST_PHASE, rng.below(1000), calls);
        };
    }

    private static long repeat(Phased work, int phase, int first, int calls) {
        long sum = 0;
        for (int i = 0; i < calls; i++) {
            sum += work.step(phase, first + i);
        }
        return sum;
    }

    private static long transform(int phase, int[] from, int[] to, int operand) {
        if (phase < 2) {
            for (int i = 0; i < from.length; i++) {
                to[i] = from[i] + operand;
            }
        } else if (phase < LAST_PHASE) {
            for (int i = 0; i < from.length; i++) {
                to[i] = from[i] >> 3;
            }
        } else {
            for (int i = 0; i < from.length; i++) {
                to[i] = from[i] * 5 ^ operand;
            }
        }
        return to[7];
    }

    private static long digits(int start) {
        int count = 0;
        for (int i = start; i < TEXT.length(); i++) {
            if (Character.isDigit(TEXT.charAt(i))) {
                count++;
            }
        }
        return count;
    }

    private static long scale(int[] from, int[] to, int count, int factor) {
        for (int i = 0; i < count; i++) {
            to[i] = from[i] * factor + 1;
        }
        return to[2];
    }

    private static long choose(int phase, int operand) {
        if (phase == 0) {
            return operand * 3;
        } else if (phase == 1) {
            return Math.floorMod(operand, 7);
        } else if (phase == 2) {
            return Integer.hashCode(operand) >>> 4;
        } else if (phase == 3) {
            return TEXT.codePointAt(operand & 1023);
        }
        return Character.toUpperCase(TEXT.charAt(operand & 1023));
    }

    private static long evaluate(int phase, int operand) {
        switch (phase) {
            case 0:
                return operand * 3;
            case 1:
                return Math.floorMod(operand, 7);
            case 2:
                return Integer.hashCode(operand) >>> 4;
            case 3:
                return TEXT.codePointAt(operand & 1023);
            default:
                return Character.toUpperCase(TEXT.charAt(operand & 1023));
        }
    }
}
