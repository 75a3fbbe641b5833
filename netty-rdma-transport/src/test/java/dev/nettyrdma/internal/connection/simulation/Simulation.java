package dev.nettyrdma.internal.connection.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.FramedSocket;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelPromise;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;

/** The lives of a few connections between the same fake loops, on fake sockets and links, all driven by one seed. */
final class Simulation {
    private static final int MAX_STEPS = 10_000_000;
    /** Longer than any timeout but the linger. */
    private static final long MAX_NS = Duration.ofHours(1).toNanos();

    /** Both ends of one connection. */
    final class Pair {
        final App client;
        final App server;
        final FakeWire clientWire = new FakeWire(world, Simulation.this::fakeOf);
        final FakeWire serverWire = new FakeWire(world, Simulation.this::fakeOf);
        boolean corrupting;
        boolean cut;

        Pair(int number) {
            FakeWire.join(clientWire, serverWire);
            Map<Lane, LaneProvider> lanes =
                    Map.of(Lane.RC, fabric.provider(Lane.RC), Lane.SRD, fabric.provider(Lane.SRD));
            UUID host = new UUID(0, 0);
            boolean accepting = world.oneIn(2);
            Connection dialled =
                    new Connection(new FramedSocket(clientWire, false), settings(), lanes, host, budget, null);
            Connection accepted = new Connection(
                    new FramedSocket(serverWire, true), settings(), lanes, host, budget, () -> accepting);
            int up = 2 * number + 1;
            int down = up + 1;
            client = new App(world, dialled, loops.subList(0, 2), registered, new Traffic(up), new Traffic(down));
            server = new App(world, accepted, loops.subList(2, 4), registered, new Traffic(down), new Traffic(up));
            client.other = server;
            server.other = client;
            client.start();
            listen(accepted, loops.get(2), server);
        }

        void corrupt() {
            corrupting = true;
            client.checking = false;
            server.checking = false;
            clientWire.corruptOneIn = 2 + world.size(6);
            serverWire.corruptOneIn = 2 + world.size(6);
        }
    }

    final List<Pair> pairs = new ArrayList<>();
    final FakeFabric fabric;
    private final World world;
    private final List<FakeLoop> loops;
    private final RdmaByteBufAllocator registered = RdmaByteBufAllocator.remotelyReadable(32 << 20);
    private final BufferBudget budget;
    private final boolean tcpAllowed;

    Simulation(long seed) {
        world = new World(seed);
        loops = Stream.generate(() -> new FakeLoop(world)).limit(4).toList();
        fabric = new FakeFabric(world, this::fakeOf);
        fabric.faulty = !world.oneIn(4);
        budget = new BufferBudget(world.size(26));
        tcpAllowed = !world.oneIn(4);
        for (int left = world.oneIn(3) ? 1 : 2 + world.random.nextInt(6); left > 0; left--) {
            pairs.add(new Pair(pairs.size()));
        }
    }

    List<App> apps() {
        return pairs.stream()
                .flatMap(pair -> Stream.of(pair.client, pair.server))
                .toList();
    }

    /** Has each end receive damaged frames now and then. */
    Simulation corrupting() {
        fabric.corruptOneIn = 2 + world.size(7);
        pairs.forEach(Pair::corrupt);
        return this;
    }

    /** Damages only what goes over the first connection's socket. The others are checked in full. */
    Simulation corruptingOne() {
        pairs.getFirst().corrupt();
        return this;
    }

    private void listen(Connection accepted, FakeLoop boss, App server) {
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
                .set(ConnectionSettings.SHARE_LINKS, !world.oneIn(10))
                .set(ConnectionSettings.ACTIVATION_TIMEOUT, Duration.ofNanos(world.size(24)))
                .set(RailSettings.QUEUE_PAIRS, Math.min(3, world.size(2)))
                .set(RailSettings.RAIL_THRESHOLD, world.oneIn(3) ? world.size(17) : 0)
                .set(RailSettings.LATE_AFTER, Duration.ofNanos(100_000 + world.size(23)))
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
                fabric.harmALink();
                fabric.faulty &= fabric.faults < 30;
            }
            if (mayCut && world.oneIn(1000)) {
                pairs.getLast().cut = true;
                pairs.getLast().clientWire.cut();
            }
        });
        boolean corrupting = pairs.getFirst().corrupting;
        if (corrupting) {
            // A damaged length or credit can leave an end waiting for bytes that never come, as on any stream.
            assertThat(apps()).as("the other connections closed").allMatch(app -> app.closed || !app.checking);
            pairs.forEach(pair -> pair.clientWire.cut());
            runUntilQuiet(() -> {});
        }
        assertThat(apps()).as("all ends closed").allMatch(app -> app.closed);
        for (Pair pair : pairs) {
            checkEnd(pair, pair.client, pair.server);
            checkEnd(pair, pair.server, pair.client);
        }
        assertThat(corrupting ? 0 : fabric.refusedKeys)
                .as("transfers with a withdrawn key")
                .isZero();
        checkNothingIsLeft();
    }

    private void runUntilQuiet(Runnable mischief) {
        long deadlineNs = world.nowNs + MAX_NS;
        for (int steps = 0; steps < MAX_STEPS; steps++) {
            if (world.step()) {
                mischief.run();
                continue;
            }
            long nextNs = Math.min(
                    world.nextAlarmNs(),
                    loops.stream().mapToLong(FakeLoop::wakeAtNs).min().orElseThrow());
            if (nextNs > deadlineNs) {
                return;
            }
            world.nowNs = nextNs;
        }
        throw new AssertionError("still busy after " + MAX_STEPS + " steps");
    }

    /** That what was read is a prefix of what was written has been checked at every read. */
    private void checkEnd(Pair pair, App reader, App writer) {
        assertThat(reader.promises).as("promises").allMatch(ChannelPromise::isDone);
        reader.remote.close();
        if (reader.failure != null) {
            assertThat(reader.failure.getMessage())
                    .doesNotContain("internal error", "could not take in", "could not send");
        }
        if (pair.corrupting) {
            return;
        }
        assertThat(reader.remote.violations).isEmpty();
        if (reader.sawEnd) {
            assertThat(reader.readBytes).as("bytes before the end").isGreaterThanOrEqualTo(writer.promisedBytes);
        }
        if (reader.failure != null) {
            assertThat(reader.failure.getMessage()).doesNotContain("protocol");
            boolean lanesMayRunOut = !tcpAllowed && (fabric.faults > 0 || pairs.getFirst().corrupting);
            assertThat(pair.cut || writer.aborted || lanesMayRunOut)
                    .as("a cause for " + reader.failure)
                    .isTrue();
        }
    }

    private void checkNothingIsLeft() {
        assertThat(fabric.links).as("links").allMatch(link -> link.closed);
        assertThat(pairs).as("sockets closed").allMatch(pair -> pair.clientWire.closed && pair.serverWire.closed);
        for (FakeLoop fake : loops) {
            assertThat(fake.loop.isHeld()).as("a loop is held").isFalse();
            assertThat(fake.wakeAtNs()).as("a timer is left").isEqualTo(Long.MAX_VALUE);
            fake.loop.close();
        }
        assertThat(budget.usedBytes()).as("the buffer budget").isZero();
        assertThat(fabric.receiveSlots.metric().usedDirectMemory())
                .as("lent receive buffers")
                .isZero();
        registered.close();
        assertThat(fabric.close()).as("registrations").isZero();
    }
}
