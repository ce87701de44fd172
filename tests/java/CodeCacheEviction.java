// flags: -XX:ReservedCodeCacheSize=1m -Xlog:codecache -XX:+PrintCompilation
// modes: -Xcomp
// output: Freed
// output: CodeCacheEviction::last
// absent: SKIPPED: the code cache is full
import java.io.StringReader;
import java.time.LocalDate;
import java.time.format.DateTimeFormatter;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.xml.xpath.XPathFactory;
import org.xml.sax.InputSource;

/** A program that needs more code than the cache holds still has its latest methods compiled. */
public class CodeCacheEviction {
    static int last(String text) {
        return text.length();
    }

    public static void main(String[] args) throws Exception {
        String text = IntStream.range(0, 200)
                .mapToObj(day -> LocalDate.ofEpochDay(day).format(DateTimeFormatter.ISO_DATE))
                .map(date -> String.format("%12s", date.replaceAll("-0(\\d)", "/$1")))
                .collect(Collectors.joining());
        InputSource xml = new InputSource(new StringReader("<dates>" + text + "</dates>"));
        Check.equal(2400, last(XPathFactory.newInstance().newXPath().evaluate("/dates", xml)));
    }
}
