package dev.nettyrdma.internal.connection.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.FramedSocket;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelPromise;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;

/** One life of one connection: two real connections on fake loops, socket and links, all driven by one seed. */
final class Simulation {
    private static final int MAX_STEPS = 3_000_000;
    /** Longer than any timeout but the linger. */
    private static final long MAX_NS = Duration.ofHours(1).toNanos();

    final App client;
    final App server;
    final FakeFabric fabric;

    private final World world;
    private final List<FakeLoop> loops;
    private final FakeWire clientWire;
    private final FakeWire serverWire;
    private final RdmaByteBufAllocator registered = RdmaByteBufAllocator.remotelyReadable(8 << 20);
    private final BufferBudget budget;
    private final boolean tcpAllowed;
    private boolean corrupting;
    private boolean cut;

    Simulation(long seed) {
        world = new World(seed);
        loops = Stream.generate(() -> new FakeLoop(world)).limit(4).toList();
        fabric = new FakeFabric(world, this::fakeOf);
        fabric.faulty = !world.oneIn(4);
        budget = new BufferBudget(world.size(26));
        clientWire = new FakeWire(world, this::fakeOf);
        serverWire = new FakeWire(world, this::fakeOf);
        FakeWire.join(clientWire, serverWire);
        tcpAllowed = !world.oneIn(4);

        Map<Lane, LaneProvider> lanes = Map.of(Lane.RC, fabric.provider(Lane.RC), Lane.SRD, fabric.provider(Lane.SRD));
        UUID host = new UUID(0, 0);
        boolean accepting = world.oneIn(2);
        Connection dialled = new Connection(new FramedSocket(clientWire, false), settings(), lanes, host, budget, null);
        Connection accepted =
                new Connection(new FramedSocket(serverWire, true), settings(), lanes, host, budget, () -> accepting);
        client = new App(world, dialled, loops.subList(0, 2), registered, new Traffic(1), new Traffic(2));
        server = new App(world, accepted, loops.subList(2, 4), registered, new Traffic(2), new Traffic(1));
        client.other = server;
        server.other = client;
        client.start();
        listen(accepted, loops.get(2));
    }

    /** Has each end receive damaged frames now and then. */
    Simulation corrupting() {
        corrupting = true;
        client.checking = false;
        server.checking = false;
        fabric.corruptOneIn = 2 + world.size(7);
        clientWire.corruptOneIn = 2 + world.size(6);
        serverWire.corruptOneIn = 2 + world.size(6);
        return this;
    }

    private void listen(Connection accepted, FakeLoop boss) {
        boolean[] greeted = {false};
        accepted.handshake(boss.loop, _ -> greeted[0] = true);
        world.actors.add(new World.Actor() {
            @Override
            public boolean hasWork() {
                return greeted[0];
            }

            @Override
            public void step() {
                if (world.oneIn(10)) {
                    greeted[0] = false;
                    boss.run(accepted::detach);
                    server.start();
                }
            }
        });
    }

    private Settings settings() {
        return new Settings()
                .parse(ConnectionSettings.LANES, tcpAllowed ? "rc,srd,tcp" : "rc,srd")
                .parse(ConnectionSettings.WINDOW, world.oneIn(3) ? "" : String.valueOf(4096 + world.size(18)))
                .set(ConnectionSettings.SEND_BUFFER, 65536 + world.size(17))
                .set(ConnectionSettings.ZERO_COPY_THRESHOLD, world.size(13))
                .set(ConnectionSettings.RENDEZVOUS_THRESHOLD, world.size(15))
                .set(ConnectionSettings.ZERO_COPY_RECEIVE, world.oneIn(2))
                .set(ConnectionSettings.ACTIVATION_TIMEOUT, Duration.ofNanos(world.size(24)))
                .set(ConnectionSettings.RETRY_BACKOFF, Duration.ofMillis(1));
    }

    private FakeLoop fakeOf(Loop loop) {
        return loops.stream().filter(fake -> fake.loop == loop).findFirst().orElseThrow();
    }

    void run() {
        int faultOneIn = 20 + world.size(11);
        boolean mayCut = world.oneIn(15);
        runUntilQuiet(() -> {
            if (world.oneIn(faultOneIn)) {
                fabric.breakALink();
                fabric.faulty &= fabric.faults < 30;
            }
            if (mayCut && world.oneIn(1000)) {
                cut = true;
                clientWire.cut();
            }
        });
        if (corrupting) {
            // A damaged length or credit can leave an end waiting for bytes that never come, as on any stream.
            clientWire.cut();
            runUntilQuiet(() -> {});
        }
        assertThat(List.of(client.closed, server.closed)).as("both ends closed").containsOnly(true);
        checkEnd(client, server);
        checkEnd(server, client);
        checkNothingIsLeft();
    }

    private void runUntilQuiet(Runnable mischief) {
        long deadlineNs = world.nowNs + MAX_NS;
        for (int steps = 0; steps < MAX_STEPS; steps++) {
            if (world.step()) {
                mischief.run();
                continue;
            }
            long nextNs = loops.stream().mapToLong(FakeLoop::wakeAtNs).min().orElseThrow();
            if (nextNs > deadlineNs) {
                return;
            }
            world.nowNs = nextNs;
        }
        throw new AssertionError("still busy after " + MAX_STEPS + " steps");
    }

    /** That what was read is a prefix of what was written has been checked at every read. */
    private void checkEnd(App reader, App writer) {
        assertThat(reader.promises).as("promises").allMatch(ChannelPromise::isDone);
        reader.remote.close();
        if (reader.failure != null) {
            assertThat(reader.failure.getMessage())
                    .doesNotContain("internal error", "could not take in", "could not send");
        }
        if (corrupting) {
            return;
        }
        assertThat(reader.remote.violations).isEmpty();
        if (reader.sawEnd) {
            assertThat(reader.readBytes).as("bytes before the end").isGreaterThanOrEqualTo(writer.promisedBytes);
        }
        if (reader.failure != null) {
            assertThat(reader.failure.getMessage()).doesNotContain("protocol");
            boolean lanesMayRunOut = !tcpAllowed && fabric.faults > 0;
            assertThat(cut || writer.aborted || lanesMayRunOut)
                    .as("a cause for " + reader.failure)
                    .isTrue();
        }
    }

    private void checkNothingIsLeft() {
        assertThat(fabric.links).as("links").allMatch(link -> link.closed);
        assertThat(List.of(clientWire.closed, serverWire.closed))
                .as("sockets closed")
                .containsOnly(true);
        for (FakeLoop fake : loops) {
            assertThat(fake.loop.isHeld()).as("a loop is held").isFalse();
            assertThat(fake.wakeAtNs()).as("a timer is left").isEqualTo(Long.MAX_VALUE);
            fake.loop.close();
        }
        assertThat(budget.usedBytes()).as("the buffer budget").isZero();
        registered.close();
        assertThat(fabric.close()).as("registrations").isZero();
    }
}
