import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.openjdk.jol.info.ClassLayout;

class ForkTest {
    private static final boolean ON_ROYA = System.getProperty("java.vm.name").startsWith("roya");

    static class Cell {
        int first;
        int second;
    }

    @ParameterizedTest
    @ValueSource(strings = {"level", "noon"})
    void palindromes(String word) {
        assertEquals(word, new StringBuilder(word).reverse().toString());
    }

    @Test
    void theForkRunsOnTheChosenHome() {
        assertEquals(System.getenv("JAVA_HOME"), System.getProperty("java.home"));
        assertEquals(System.getenv("JAVA_HOME").endsWith("roya-home"), ON_ROYA);
    }

    /** JOL assumes HotSpot's header, so it must not take roya for HotSpot. */
    @Test
    void jolGivesNoFalseAnswer() {
        if (ON_ROYA) assertThrows(IllegalStateException.class, () -> ClassLayout.parseClass(Cell.class));
        else assertEquals(24, ClassLayout.parseClass(Cell.class).instanceSize());
    }
}
