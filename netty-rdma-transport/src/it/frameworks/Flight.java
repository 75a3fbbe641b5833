import static java.nio.charset.StandardCharsets.US_ASCII;

import org.apache.arrow.flight.Action;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightServer;
import org.apache.arrow.flight.Location;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.flight.Result;
import org.apache.arrow.memory.RootAllocator;

/** Makes one call with Arrow Flight, on its own sockets, to show that it works on the Netty that the transport brings. */
public final class Flight extends NoOpFlightProducer {
    @Override
    public void doAction(CallContext context, Action action, StreamListener<Result> listener) {
        listener.onNext(new Result(action.getType().getBytes(US_ASCII)));
        listener.onCompleted();
    }

    public static void main(String[] args) throws Exception {
        var allocator = new RootAllocator();
        allocator.buffer(1024).close();
        var server = FlightServer.builder(allocator, Location.forGrpcInsecure("127.0.0.1", 0), new Flight())
                .build()
                .start();
        var client = FlightClient.builder(allocator, Location.forGrpcInsecure("127.0.0.1", server.getPort()))
                .build();
        System.out.println(
                new String(client.doAction(new Action("works")).next().getBody(), US_ASCII));
        System.exit(0);
    }
}
