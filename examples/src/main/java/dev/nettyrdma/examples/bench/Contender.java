package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.worker.Worker;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** A peer, started. Scenarios ask it only for the measurements that it can make. */
interface Contender extends AutoCloseable {
    int PING_BYTES = 64;

    /** Those of {@link Metric#PERCENTILES} that the peer reports. */
    default Map<Metric, Double> roundTrips(Duration duration) throws IOException, InterruptedException {
        throw new UnsupportedOperationException();
    }

    default double messagesPerSecond(int size, Duration duration) throws IOException, InterruptedException {
        throw new UnsupportedOperationException();
    }

    /** Returns the heap that both event loops allocate for each message. */
    default double garbagePerMessage(Load load, Duration window) throws IOException {
        throw new UnsupportedOperationException();
    }

    /** Returns its JVMs, if it has any. */
    default List<Worker> workers() {
        return List.of();
    }

    @Override
    default void close() {
        workers().forEach(Worker::close);
    }

    static void requireLane(Lane expected, String actual) throws IOException {
        if (!expected.name().equals(actual)) {
            throw new IOException("ran on lane " + actual + " instead of " + expected);
        }
    }
}
