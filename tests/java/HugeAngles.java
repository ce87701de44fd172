import java.util.Random;

/** `Math`'s trigonometry stays within an ulp at any magnitude, even next to a multiple of pi over two. */
public class HugeAngles {
    static void near(double expected, double actual, double angle) {
        Check.that(Math.abs(expected - actual) <= Math.ulp(expected), actual + " is not " + expected + " at " + angle);
    }

    static void check(double angle) {
        near(StrictMath.sin(angle), Math.sin(angle), angle);
        near(StrictMath.cos(angle), Math.cos(angle), angle);
        near(StrictMath.tan(angle), Math.tan(angle), angle);
    }

    public static void main(String[] args) {
        // No double is closer to such a multiple.
        check(Math.scalb(6381956970095103.0, 797));
        Random random = new Random(1);
        for (int i = 0; i < 5000; i++) check(Math.scalb(random.nextDouble(-1, 1), random.nextInt(i % 2 == 0 ? 40 : 1024)));
    }
}
