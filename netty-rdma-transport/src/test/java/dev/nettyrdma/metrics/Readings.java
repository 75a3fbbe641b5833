package dev.nettyrdma.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Traffic;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.netty.channel.Channel;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A bound registry that reads meters as changes since it was made, because the counters outlive each test. */
final class Readings implements AutoCloseable {
    static final Traffic TRAFFIC = new Traffic(7);

    final MeterRegistry registry = new SimpleMeterRegistry();
    private final RdmaMetrics metrics = new RdmaMetrics();
    private final Map<Meter.Id, Double> before = new HashMap<>();
    private final Map<Meter.Id, Double> nanosBefore = new HashMap<>();

    Readings() {
        metrics.bindTo(registry);
        registry.forEachMeter(meter -> before.put(meter.getId(), valueOf(meter)));
        registry.forEachMeter(meter -> {
            if (meter instanceof FunctionTimer timer) {
                nanosBefore.put(timer.getId(), timer.totalTime(TimeUnit.NANOSECONDS));
            }
        });
    }

    /** Sums the meters of a name with the given tags, and fails if there are none. A timer gives its count. */
    double of(String name, String... tags) {
        return registry.get("netty.rdma." + name).tags(tags).meters().stream()
                .mapToDouble(meter -> valueOf(meter) - before.getOrDefault(meter.getId(), 0.0))
                .sum();
    }

    double totalNanos(String timer, String... tags) {
        return registry.get("netty.rdma." + timer).tags(tags).functionTimers().stream()
                .mapToDouble(
                        meter -> meter.totalTime(TimeUnit.NANOSECONDS) - nanosBefore.getOrDefault(meter.getId(), 0.0))
                .sum();
    }

    /** For what a loop counts just after the effect that a test can wait for. */
    void await(double expected, String name, String... tags) throws Exception {
        Await.until(
                name + " reaches " + expected,
                () -> !registry.find("netty.rdma." + name).tags(tags).meters().isEmpty() && of(name, tags) >= expected);
        assertThat(of(name, tags)).as(name).isEqualTo(expected);
    }

    /** Sends {@code count} writes of the stream from where {@code receiver} stands, and waits for them. */
    static void send(Channel from, Checker receiver, int count, int bytes) throws Exception {
        long offset = receiver.bytes();
        for (int i = 0; i < count; i++) {
            from.write(TRAFFIC.buffer(from.alloc(), offset + (long) i * bytes, bytes));
        }
        from.flush();
        receiver.awaitBytes(offset + (long) count * bytes);
    }

    @Override
    public void close() {
        metrics.close();
    }

    private static double valueOf(Meter meter) {
        return meter.measure().iterator().next().getValue();
    }
}
