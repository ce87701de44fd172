<%@ page session="false" import="java.util.*" %>
<%
// Fills nine tenths of the heap, and has four busy threads for each processor check and replace that data for ever.
Runtime runtime = Runtime.getRuntime();
System.gc();
long room = runtime.maxMemory() * 9 / 10 - (runtime.totalMemory() - runtime.freeMemory());
int threads = 4 * runtime.availableProcessors();
for (int i = 0; i < threads; i++) {
    long[][] ballast = new long[(int) (room / threads / (16 + 8 * 128 + 4))][128];
    Thread busy = new Thread(() -> {
        Random random = new Random(1);
        while (true) {
            int at = random.nextInt(ballast.length);
            for (int read = 0; read < 200; read++) {
                long[] row = ballast[(at + read) % ballast.length];
                if (Arrays.stream(row).sum() != 128 * row[0]) runtime.halt(70);
            }
            long[] row = new long[128];
            Arrays.fill(row, random.nextInt());
            ballast[at] = row;
        }
    });
    busy.setDaemon(true);
    busy.start();
}
%>
