import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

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
        assertTrue(ON_ROYA == System.getenv("JAVA_HOME").endsWith("roya-home"));
    }

    @Test
    void jolSeesTheTrueLayout() {
        assertEquals(ON_ROYA ? 16 : 24, ClassLayout.parseClass(Cell.class).instanceSize());
    }
}
