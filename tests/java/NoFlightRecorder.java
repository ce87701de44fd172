// modes: -Xmixed
// collectors: -XX:+UseG1GC -XX:+UseConcMarkSweepGC
// flags: -XX:StartFlightRecording=filename=unused.jfr
// output: warning

import jdk.jfr.*;

/** Programs that use Flight Recorder where it exists run without it. */
public class NoFlightRecorder {
    @Name("shop.Order")
    static class Order extends Event {
        int amount;
    }

    public static void main(String[] args) throws Exception {
        Check.that(!FlightRecorder.isAvailable(), "there is no recorder");
        Order order = new Order();
        order.begin();
        order.amount = 3;
        order.commit();
        Check.that(!order.isEnabled() && !order.shouldCommit(), "events are off");
        Check.raises(IllegalStateException.class, FlightRecorder::getFlightRecorder);
    }
}
