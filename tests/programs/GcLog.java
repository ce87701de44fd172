import com.tagtraum.perf.gcviewer.imp.DataReaderFacade;
import com.tagtraum.perf.gcviewer.model.*;
import java.nio.file.*;

/** GCViewer reads this run's own GC log, and finds every pause in it. */
public class GcLog {
    static byte[] garbage;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 500_000; i++) garbage = new byte[1000];
        System.gc();
        Path copy = Files.copy(Path.of("gc.log"), Path.of("copy.log"), StandardCopyOption.REPLACE_EXISTING);
        long pauses = Files.lines(copy).filter(line -> line.matches(".* Pause .*ms")).count();
        GCModel model = new DataReaderFacade().loadModel(new GcResourceFile(copy.toString()));
        System.out.println("every pause: " + (pauses > 1 && model.getPause().getN() == pauses));
        System.out.println("a full one: " + (model.getFullGCPause().getN() > 0));
        System.out.println("freed memory: " + (model.getFreedMemory() > 400_000));
    }
}
