package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.bw.Transfer;
import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Guest;
import dev.nettyrdma.examples.net.Progress;
import dev.nettyrdma.examples.net.Transport;
import dev.nettyrdma.examples.worker.Worker;
import io.netty.channel.unix.DomainSocketAddress;
import java.io.IOException;
import java.io.Serializable;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A client and a server JVM on one Netty transport. Event loops last for one trial, so that none spins in another's. */
final class NettyPair implements Contender {
    /** The server is not among these peers, so the client speaks PLAIN to it. Nothing is sent there. */
    static final String AUTO = "-Dnetty.rdma.peers=auto";

    private final Transport transport;
    private final List<Lane> lanes;
    private final @Nullable Lane expectedLane;
    private final Worker server;
    private final Worker client;

    /** What each end's loop used in the middle of a run. */
    record Cost(LoopUsage client, LoopUsage server) {
        double cpuPercent() {
            return 100 * Math.max(client.cores(), server.cores());
        }

        double garbagePerMessage() {
            return (client.allocatedBytesPerSecond() + server.allocatedBytesPerSecond()) / client.messagesPerSecond();
        }
    }

    NettyPair(Transport transport, List<String> jvmFlags) throws IOException {
        this(transport, List.of(), null, jvmFlags);
    }

    NettyPair(Transport transport, List<Lane> lanes, @Nullable Lane expectedLane, List<String> jvmFlags)
            throws IOException {
        if (transport.unavailabilityCause() != null) {
            throw new IOException(transport + " is not available here", transport.unavailabilityCause());
        }
        this.transport = transport;
        this.lanes = lanes;
        this.expectedLane = expectedLane;
        List<String> clientFlags = new ArrayList<>(jvmFlags);
        if (expectedLane == Lane.PLAIN) {
            // It looks for the server aside, in vain.
            clientFlags.add(AUTO);
        }
        server = new Worker(jvmFlags);
        client = new Worker(clientFlags);
    }

    Worker server() {
        return server;
    }

    Worker client() {
        return client;
    }

    @Override
    public Map<Metric, Double> roundTrips(Duration duration) throws IOException {
        return trial(1, () -> Metric.percentiles(roundTrips(listen(false), duration)));
    }

    RoundTrips roundTrips(SocketAddress echo, Duration duration) throws IOException {
        return onLane(client.call(
                side -> PingHandler.run(side.node(), echo, PING_BYTES, RoundTripTimer.withLeadIn(duration))));
    }

    @Override
    public double messagesPerSecond(int size, Duration duration) throws IOException {
        return messagesPerSecond(Load.stream(size), 1, duration);
    }

    /** The total of one connection per loop, with that many loops in each process, from first connect to last end. */
    double messagesPerSecond(Load load, int loops, Duration duration) throws IOException {
        return trial(loops, () -> {
            SocketAddress address = listen(load.stream());
            Rate rate = client.call(side -> {
                long startNs = System.nanoTime();
                List<Progress<?>> runs = new ArrayList<>();
                for (int i = 0; i < loops; i++) {
                    runs.add(load.start(side.node(), address, duration));
                }
                List<String> taken = new ArrayList<>();
                long messages = 0;
                for (Progress<?> run : runs) {
                    taken.add(Load.awaitLane(run));
                    messages += run.messages();
                }
                // Alone, a stream's own clock is exact, which matters in the guest, where a connect is slow.
                return new Rate(
                        taken,
                        loops == 1 && runs.getFirst().await() instanceof Transfer transfer
                                ? transfer.messagesPerSecond()
                                : messages * 1e9 / (System.nanoTime() - startNs));
            });
            for (String lane : rate.lanes()) {
                requireLane(lane);
            }
            return rate.perSecond();
        });
    }

    private record Rate(List<String> lanes, double perSecond) implements Serializable {}

    /** Times round trips while a stream between the same two loops runs as fast as it can. */
    Map<Metric, Double> roundTripsBesideStream(Duration duration) throws IOException {
        return trial(1, () -> {
            SocketAddress sink = listen(true);
            SocketAddress echo = listen(false);
            Load stream = Load.stream(Scenario.STREAM_BYTES);
            Duration longer = duration.multipliedBy(3).dividedBy(2);
            client.run(side -> side.own(new Running(stream.start(side.node(), sink, longer))));
            Map<Metric, Double> values = Metric.percentiles(roundTrips(echo, duration));
            Transfer transfer = client.call(
                    side -> (Transfer) side.last(Running.class).progress().await());
            requireLane(transfer.lane());
            values.put(Metric.bandwidth(stream.size()), transfer.bytesPerSecond() / 1e6);
            return values;
        });
    }

    @Override
    public double garbagePerMessage(Load load, Duration window) throws IOException {
        return cost(load, window).garbagePerMessage();
    }

    /** Looks at the middle of a run, so that setting up and closing do not count. */
    Cost cost(Load load, Duration window) throws IOException {
        Duration margin = window.dividedBy(4);
        Duration duration = window.plus(margin.multipliedBy(2));
        return trial(1, () -> {
            SocketAddress address = listen(load.stream());
            client.run(side -> side.own(new Running(load.start(side.node(), address, duration))));
            Worker.Reply<LoopUsage> serverUsage =
                    server.start(side -> LoopUsage.measure(side.node(), () -> 0, margin, window));
            LoopUsage clientUsage = client.call(side ->
                    LoopUsage.measure(side.node(), side.last(Running.class).progress()::messages, margin, window));
            Cost cost = new Cost(clientUsage, serverUsage.get());
            requireLane(
                    client.call(side -> Load.awaitLane(side.last(Running.class).progress())));
            return cost;
        });
    }

    private record Running(Progress<?> progress) implements AutoCloseable {
        @Override
        public void close() {
            progress.fail(new IOException("the trial has ended"));
        }
    }

    /** Runs {@code body} with a fresh node on each side. */
    <R> R trial(int loops, Worker.Reply<R> body) throws IOException {
        Worker.Action open = opener(transport, lanes, loops);
        server.run(open);
        client.run(open);
        R result = body.get();
        client.reset();
        server.reset();
        return result;
    }

    private static Worker.Action opener(Transport transport, List<Lane> lanes, int loops) {
        return side -> side.open(transport, lanes, loops);
    }

    SocketAddress listen(boolean sink) throws IOException {
        SocketAddress address = transport == Transport.UNIX
                ? new DomainSocketAddress(Path.of(System.getProperty("java.io.tmpdir"), "bench-" + UUID.randomUUID())
                        .toFile())
                : new InetSocketAddress(Guest.isInside() ? Guest.SERVER_ADDRESS : "127.0.0.1", 0);
        return server.call(side -> Load.listen(side.node(), address, sink));
    }

    RoundTrips onLane(RoundTrips trips) throws IOException {
        requireLane(trips.lane());
        return trips;
    }

    void requireLane(String lane) throws IOException {
        if (expectedLane != null) {
            Contender.requireLane(expectedLane, lane);
        }
    }

    @Override
    public List<Worker> workers() {
        return List.of(client, server);
    }
}
