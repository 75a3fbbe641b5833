package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.bw.SinkHandler;
import dev.nettyrdma.examples.bw.SourceHandler;
import dev.nettyrdma.examples.bw.Transfer;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Progress;
import java.io.IOException;
import java.io.Serializable;
import java.net.SocketAddress;
import java.time.Duration;

/** What a trial keeps busy: round trips, or a one-way stream. */
record Load(boolean stream, int size, Duration pause, boolean promises) implements Serializable {
    static Load pings(int size, Duration pause) {
        return new Load(false, size, pause, false);
    }

    static Load pings(Duration pause) {
        return pings(Contender.PING_BYTES, pause);
    }

    static Load stream(int size) {
        return new Load(true, size, Duration.ZERO, false);
    }

    Load withPromises() {
        return new Load(stream, size, pause, true);
    }

    /** Starts a bandwidth sink, or else an echo service. */
    static SocketAddress listen(Node node, SocketAddress address, boolean sink)
            throws IOException, InterruptedException {
        return node.listen(address, pipeline -> pipeline.addLast(sink ? new SinkHandler() : new EchoHandler()))
                .localAddress();
    }

    Progress<?> start(Node node, SocketAddress server, Duration duration) throws IOException, InterruptedException {
        if (stream) {
            SourceHandler source = new SourceHandler(size, duration, false).withPromises(promises);
            node.connect(server, source);
            return source.progress();
        }
        PingHandler ping = new PingHandler(size, new RoundTripTimer(Duration.ZERO, duration), pause);
        node.connect(server, ping);
        return ping.progress();
    }

    /** Waits for a run's end, and returns the lane that carried it. */
    static String awaitLane(Progress<?> run) throws IOException, InterruptedException {
        Object result = run.await();
        return result instanceof Transfer transfer ? transfer.lane() : ((RoundTrips) result).lane();
    }
}
