import java.util.List;
import org.apache.arrow.flight.BackpressureStrategy;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightServer;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.Location;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.flight.Ticket;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/** Arrow Flight's doGet, in batches of 1 MiB: {@code server}, or {@code client BATCHES ROUNDS}. */
public final class App {
    private static final int ROWS = 128 * 1024;
    private static final Location LOCATION = Location.forGrpcInsecure("127.0.0.1", 9000);
    private static final BufferAllocator ALLOCATOR = new RootAllocator();

    public static void main(String[] arguments) throws Exception {
        if (App.class.getResource("/io/netty/channel/epoll/Epoll.class") != null) {
            throw new AssertionError("this is to show a class path without epoll");
        }
        if (arguments[0].equals("server")) {
            FlightServer server = FlightServer.builder(ALLOCATOR, LOCATION, new Producer())
                    .build()
                    .start();
            System.out.println("ready");
            server.awaitTermination();
        }
        int batches = Integer.parseInt(arguments[1]);
        int rounds = Integer.parseInt(arguments[2]);
        try (FlightClient client = FlightClient.builder(ALLOCATOR, LOCATION).build()) {
            for (int round = 0; round < rounds; round++) {
                long startNs = System.nanoTime();
                // The first round checks every row. Later ones, which are timed, check one row in each 4 KiB.
                get(client, batches, round == 0 ? 1 : 512);
                System.out.println("rate " + 8e3 * ROWS * batches / (System.nanoTime() - startNs));
            }
        }
        System.out.println("payload " + 8L * ROWS * batches * rounds);
    }

    private static void get(FlightClient client, int batches, int step) throws Exception {
        int count = 0;
        try (FlightStream stream =
                client.getStream(new Ticket(Integer.toString(batches).getBytes()))) {
            for (; stream.next(); count++) {
                BigIntVector values = (BigIntVector) stream.getRoot().getVector(0);
                for (int row = 0; row < ROWS; row += step) {
                    if (values.get(row) != 31L * row) {
                        throw new AssertionError("a wrong value in row " + row + " of batch " + count);
                    }
                }
            }
        }
        if (count != batches) {
            throw new AssertionError(count + " batches of " + batches);
        }
    }

    private static final class Producer extends NoOpFlightProducer {
        @Override
        public void getStream(CallContext context, Ticket ticket, ServerStreamListener listener) {
            BackpressureStrategy pressure = new BackpressureStrategy.CallbackBackpressureStrategy();
            pressure.register(listener);
            // Not on gRPC's thread, which must be free to say that the client is ready again.
            new Thread(() -> send(Integer.parseInt(new String(ticket.getBytes())), listener, pressure)).start();
        }

        private static void send(int batches, ServerStreamListener listener, BackpressureStrategy pressure) {
            BigIntVector values = new BigIntVector("value", ALLOCATOR);
            values.allocateNew(ROWS);
            for (int row = 0; row < ROWS; row++) {
                values.set(row, 31L * row);
            }
            try (VectorSchemaRoot root = new VectorSchemaRoot(List.of(values.getField()), List.of(values))) {
                root.setRowCount(ROWS);
                listener.setUseZeroCopy(true);
                listener.start(root);
                for (int i = 0; i < batches; i++) {
                    pressure.waitForListener(0);
                    listener.putNext();
                }
                listener.completed();
            }
        }
    }
}
