package dev.nettyrdma.metrics;

import static dev.nettyrdma.metrics.Readings.TRAFFIC;
import static dev.nettyrdma.metrics.Readings.send;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Docs;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RdmaMetricsTest {
    @AutoClose
    final Readings readings = new Readings();

    @TempDir
    Path device;

    @ParameterizedTest
    @CsvSource({"shm, lanes=shm", "tcp, lanes=tcp", "plain, peers=none"})
    void countsKnownTraffic(String lane, String setting) throws Exception {
        try (Rig rig =
                new Rig(List.of(setting, "plainGrace=" + (lane.equals("plain") ? "1ms" : "1min")), List.of(setting))) {
            Checker checker = new Checker(TRAFFIC);
            Rig.Pair pair = rig.pair(new Echo(), checker);
            for (int i = 0; i < 50; i++) {
                send(pair.client(), checker, 1, 60);
            }
            readings.await(2, "connections", "lane", lane, "device", "none");
            for (String direction : List.of("sent", "received")) {
                readings.await(3000, "payload", "lane", lane, "direction", direction);
                readings.await(3000, "copied", "lane", lane, "direction", direction);
                readings.await(50, "messages", "lane", lane, "direction", direction);
            }
            assertThat(readings.of("payload")).isEqualTo(6000);
            assertThat(readings.of("connections")).isEqualTo(2);
            if (!lane.equals("plain")) {
                readings.await(2, "wireup", "lane", lane);
                assertThat(readings.totalNanos("wireup", "lane", lane)).isPositive();
            }
        }
        assertThat(readings.of("connections")).isZero();
    }

    @Test
    void aSwitchMovesTheConnection() throws Exception {
        try (Rig rig = new Rig("lanes=shm,tcp")) {
            Await.result(rig.pair(new Echo(), new Echo()).client().switchLane(Lane.TCP));
            readings.await(2, "lane.switches", "lane", "shm", "reason", "wireup");
            readings.await(2, "lane.switches", "lane", "tcp");
            readings.await(2, "connections", "lane", "tcp");
            assertThat(readings.of("connections", "lane", "shm")).isZero();
            assertThat(readings.of("fallback.connections"))
                    .as("a request is no fallback")
                    .isZero();
        }
    }

    @Test
    void countsAFallbackWhileItLasts() throws Exception {
        try (Rig rig = new Rig("lanes=rc,tcp", "device=no_such_device")) {
            rig.pair(new Echo(), new Echo());
            readings.await(2, "fallbacks", "lane", "rc");
            readings.await(2, "fallback.connections");
        }
        assertThat(readings.of("fallback.connections")).isZero();
    }

    @Test
    void aPausedReaderStallsItsSenderOnce() throws Exception {
        try (Rig rig = new Rig("lanes=shm", "window=4k")) {
            rig.server.childOption(ChannelOption.AUTO_READ, false);
            Checker checker = new Checker(TRAFFIC);
            Rig.Pair pair = rig.pair(new Echo(), checker);
            pair.client().writeAndFlush(TRAFFIC.buffer(pair.client().alloc(), 0, 5000));
            readings.await(1, "stalls", "lane", "shm", "cause", "credit");
            readings.await(4096, "payload", "direction", "sent");
            pair.server().config().setAutoRead(true);
            checker.awaitBytes(5000);
        }
    }

    @Test
    void countsEmulatedRemoteAccess() throws Exception {
        try (Arena arena = Arena.ofShared();
                Rig rig = new Rig("lanes=shm")) {
            Rig.Pair pair = rig.pair(new Echo(), new Echo());
            var token = pair.server()
                    .expose(arena.allocate(1000), RegionAccess.READ_WRITE)
                    .token();
            Await.result(pair.client().readRemote(token, 0, arena.allocate(700)));
            Await.result(pair.client().writeRemote(token, 0, arena.allocate(50)));
            readings.await(750, "one.sided", "path", "emulated");
        }
    }

    @Test
    void aLoopsStatesShareItsTime() throws Exception {
        long startNs = System.nanoTime();
        try (Rig rig = new Rig("lanes=shm")) {
            Checker checker = new Checker(TRAFFIC);
            Rig.Pair pair = rig.pair(new Echo(), checker);
            for (String state : List.of("working", "spinning", "asleep")) {
                Await.until("a loop was " + state, () -> {
                    send(pair.client(), checker, 1, 1);
                    return readings.of("loop.time", "state", state) > 0;
                });
            }
        }
        // Sleep is left out: a loop of another test may add a long one whenever it wakes.
        assertThat(readings.of("loop.time") - readings.of("loop.time", "state", "asleep"))
                .isLessThan(2 * (System.nanoTime() - startNs) / 1e9);
    }

    @Test
    void addsItsTagsAndTakesItsMetersAway() throws Exception {
        MeterRegistry registry = new SimpleMeterRegistry();
        try (RdmaMetrics metrics = new RdmaMetrics(Tags.of("service", "a"))) {
            metrics.bindTo(registry);
            System.gc();
            assertThat(registry.get("netty.rdma.pinned.limit").gauge().value()).isPositive();
            assertThat(registry.getMeters())
                    .allMatch(meter -> "a".equals(meter.getId().getTag("service")));
        }
        try (Rig rig = new Rig()) {
            rig.pair(new Echo(), new Echo());
        }
        assertThat(registry.getMeters()).isEmpty();
    }

    @Test
    void readsThePortsKnownCountersWhenAsked() throws Exception {
        MeterRegistry registry = new SimpleMeterRegistry();
        write("1/hw_counters/np_cnp_sent", "1");
        write("1/hw_counters/lifespan", "10");
        write("1/counters/symbol_error", "N/A (no PMA)");
        write("2/counters/port_xmit_packets", "18446744073709551615");
        PortMeters.register(new Meters(registry, Tags.empty(), new ArrayList<>()), device);
        write("1/hw_counters/np_cnp_sent", "42");
        assertThat(registry.getMeters()).hasSize(3);
        assertThat(registry.find("netty.rdma.port.events")
                        .tags("port", "1", "kind", "congestion")
                        .functionCounter()
                        .count())
                .isEqualTo(42);
        assertThat(registry.find("netty.rdma.port.events")
                        .tags("kind", "error")
                        .functionCounter()
                        .count())
                .isNaN();
        assertThat(registry.find("netty.rdma.port.packets")
                        .tags("port", "2")
                        .functionCounter()
                        .count())
                .isEqualTo(0x1p64);
    }

    @Test
    void everyCounterHasAMeter() {
        Set<Counter> published = new HashSet<>();
        for (Counter counter : Counter.values()) {
            Counters counters = new Counters(null, "device");
            counters.add(counter, 5);
            everyLoopMeter(counters)
                    .forEachMeter(meter -> meter.measure().forEach(measurement -> {
                        if (measurement.getValue() != 0) {
                            published.add(counter);
                        }
                    }));
        }
        assertThat(published).containsExactlyInAnyOrder(Counter.values());
    }

    @Test
    void theManualListsEveryMeterAsItIs() throws Exception {
        MeterRegistry registry = everyLoopMeter(new Counters(null, "device"));
        Meters meters = new Meters(registry, Tags.empty(), new ArrayList<>());
        MemoryMeters.register(
                meters, RdmaRuntime.get().pinnedBudget(), RdmaRuntime.get().knownMemory());
        write("1/hw_counters/out_of_buffer", "0");
        write("1/hw_counters/tx_pkts", "0");
        PortMeters.register(meters, device);
        assertThat(Docs.rows("reference/metrics.md", "| Meter |").stream()
                        .map(row -> String.join("|", row.subList(0, 3))))
                .containsExactlyInAnyOrderElementsOf(registry.getMeters().stream()
                        .map(RdmaMetricsTest::describe)
                        .collect(Collectors.toSet()));
    }

    private static String describe(Meter meter) {
        Meter.Id id = meter.getId();
        String unit = id.getBaseUnit() == null || id.getType() == Meter.Type.TIMER ? "" : ", " + id.getBaseUnit();
        return id.getName().substring("netty.rdma.".length()) + "|"
                + id.getType().name().toLowerCase(Locale.ROOT) + unit + "|"
                + id.getTags().stream()
                        .map(Tag::getKey)
                        .filter(key -> !key.matches("lane|port"))
                        .collect(Collectors.joining(", "));
    }

    private static MeterRegistry everyLoopMeter(Counters counters) {
        MeterRegistry registry = new SimpleMeterRegistry();
        Meters meters = new Meters(registry, Tags.empty(), new ArrayList<>());
        LoopMeters.registerTime(meters, counters);
        for (Lane lane : Lane.values()) {
            LoopMeters.registerLane(meters.with("lane", lane.label()), lane, counters);
        }
        for (TaggedCounter counter : TaggedCounter.values()) {
            LoopMeters.registerTagged(meters, counters, new Counters.Labelled(counter, "any"));
        }
        return registry;
    }

    private void write(String file, String value) throws IOException {
        Path path = device.resolve("ports").resolve(file);
        Files.createDirectories(path.getParent());
        Files.writeString(path, value + "\n");
    }
}
