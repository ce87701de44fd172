import static org.mockito.Mockito.*;

import java.time.Duration;
import java.util.UUID;
import org.mockito.MockedStatic;

/** Mockito's inline mocks attach an agent, and retransform final classes of the JDK. */
public class Mocks {
    public static void main(String[] args) {
        Duration duration = mock(Duration.class);
        when(duration.toMillis()).thenReturn(7L);
        long sum = 0;
        for (int i = 0; i < 2000; i++) {
            sum += duration.toMillis() + Duration.ofSeconds(i).toMillis();
        }
        verify(duration, times(2000)).toMillis();
        System.out.println(sum);
        try (MockedStatic<UUID> identifiers = mockStatic(UUID.class)) {
            identifiers.when(UUID::randomUUID).thenReturn(new UUID(1, 2));
            System.out.println(UUID.randomUUID());
        }
        System.out.println(UUID.randomUUID().version());
    }
}
