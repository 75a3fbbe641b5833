package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.bw.SourceHandler;
import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Cables;
import dev.nettyrdma.examples.net.Guest;
import dev.nettyrdma.examples.net.Meters;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Payload;
import dev.nettyrdma.examples.net.Transport;
import dev.nettyrdma.examples.worker.Side;
import dev.nettyrdma.examples.worker.Worker;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Trials of trunks with several links, and of paths and peers that stop. Both ends run in the contender's first JVM. */
final class RailTrials {
    static final Metric ONE_RAIL = new Metric("one rail", "MB/s");
    static final Metric SLOW_RAIL = new Metric("one rail at a quarter", "MB/s");
    static final Metric TWO_RAILS = new Metric("two rails", "MB/s");
    static final Metric UNEVEN_RAILS = new Metric("two rails, one at a quarter", "MB/s");
    static final Metric GAP_WITH_RAIL = new Metric("longest round trip, with a second rail", "ms");
    static final Metric GAP_WITH_SOCKET = new Metric("longest round trip, with only the socket", "ms");
    static final Metric WITHOUT_RAILS = new Metric("p50, one rail and lateAfter=off", "us");
    static final Metric WITH_RAILS = new Metric("p50, two rails", "us");
    static final Metric STREAM_WITHOUT_RAILS = new Metric("64 KiB stream, one rail", "MB/s");
    static final Metric STREAM_WITH_RAILS = new Metric("64 KiB stream, two rails", "MB/s");
    static final Metric ALONE = new Metric("p50, alone", "us");
    static final Metric BESIDE_STOPPED = new Metric("p50, beside 100 stopped loops", "us");
    static final Metric LONGEST_BESIDE_STOPPED = new Metric("longest, as they stop", "us");

    /** Low enough that the guest's emulated CPUs can fill two cables. */
    private static final int MEGABITS_PER_SECOND = 40;

    private static final int STOPPED_LOOPS = 100;
    private static final int CONNECTIONS_PER_STOPPED_LOOP = 3;

    private RailTrials() {}

    /** Only lane RC is allowed, so no byte can take the socket, which has no limit. */
    static Map<Metric, Double> streams(Contender contender, Duration duration) throws IOException {
        Map<Metric, Double> values = new LinkedHashMap<>();
        int full = MEGABITS_PER_SECOND;
        values.put(ONE_RAIL, limitedStream(contender, List.of(full), duration));
        values.put(SLOW_RAIL, limitedStream(contender, List.of(full / 4), duration));
        values.put(TWO_RAILS, limitedStream(contender, List.of(full, full), duration));
        values.put(UNEVEN_RAILS, limitedStream(contender, List.of(full, full / 4), duration));
        return values;
    }

    private static double limitedStream(Contender contender, List<Integer> limits, Duration duration)
            throws IOException {
        return inWorker(contender, side -> {
            Cables.add();
            for (int cable = 0; cable < limits.size(); cable++) {
                Cables.limit(cable, limits.get(cable));
            }
            try {
                return stream(side, Fabric.SOFT_ROCE, limits.size(), duration);
            } finally {
                Cables.mend(0);
                Cables.mend(1);
            }
        });
    }

    /** Returns the rate at which the server's application gets the stream, once the rails are built. */
    private static double stream(Side side, Fabric fabric, int rails, Duration duration)
            throws IOException, InterruptedException {
        Meters meters = side.own(new Meters());
        List<Lane> lanes = List.of(fabric.lane);
        SocketAddress sink = fabric.listen(side, lanes, rails, true);
        SourceHandler source = new SourceHandler(Scenario.STREAM_BYTES, Duration.ofHours(1), false);
        fabric.client(side, lanes, rails).connect(sink, source);
        awaitRails(meters, rails);
        Thread.sleep(duration.dividedBy(2));
        long startNs = System.nanoTime();
        double before = meters.read("payload", "direction", "received");
        Thread.sleep(duration.multipliedBy(2));
        double rate = (meters.read("payload", "direction", "received") - before) * 1e3 / (System.nanoTime() - startNs);
        source.stop();
        Contender.requireLane(fabric.lane, source.progress().await().lane());
        return rate;
    }

    static Map<Metric, Double> failovers(Contender contender, Duration duration) throws IOException {
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(GAP_WITH_RAIL, failover(contender, 2, duration));
        values.put(GAP_WITH_SOCKET, failover(contender, 1, duration));
        return values;
    }

    private static double failover(Contender contender, int rails, Duration duration) throws IOException {
        Fabric fabric = Fabric.of(contender);
        return inWorker(contender, side -> {
            Meters meters = side.own(new Meters());
            List<Lane> lanes = List.of(fabric.lane, Lane.TCP);
            SocketAddress echo = fabric.listen(side, lanes, rails, false);
            Node client = fabric.client(side, lanes, rails);
            buildRails(meters, client, echo, rails);
            double late = meters.read("rail.events", "event", "late", "device", fabric.devices.getFirst());
            PingHandler ping =
                    new PingHandler(Contender.PING_BYTES, new RoundTripTimer(duration, duration), Duration.ZERO);
            client.connect(echo, ping);
            Thread.sleep(duration.multipliedBy(5).dividedBy(4));
            String[] otherWay =
                    rails == 1 ? new String[] {"lane", "tcp"} : new String[] {"device", fabric.devices.getLast()};
            double before = meters.read("payload", otherWay);
            fabric.cut(true);
            try {
                RoundTrips trips = ping.progress().await();
                if (meters.read("rail.events", "event", "late", "device", fabric.devices.getFirst()) == late
                        || meters.read("payload", otherWay) == before) {
                    throw new IOException("the round trips did not meet the cut, or did not go on over " + otherWay[1]);
                }
                return trips.micros(100) / 1e3;
            } finally {
                fabric.cut(false);
            }
        });
    }

    /** The simulated NIC is as fast as the processor, so this shows what a rail costs where it is not needed. */
    static Map<Metric, Double> costs(Contender contender, Duration duration) throws IOException {
        Fabric fabric = Fabric.of(contender);
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(WITHOUT_RAILS, roundTrip(contender, 1, duration));
        values.put(WITH_RAILS, roundTrip(contender, 2, duration));
        values.put(STREAM_WITHOUT_RAILS, inWorker(contender, side -> stream(side, fabric, 1, duration)));
        values.put(STREAM_WITH_RAILS, inWorker(contender, side -> stream(side, fabric, 2, duration)));
        return values;
    }

    private static double roundTrip(Contender contender, int rails, Duration duration) throws IOException {
        Fabric fabric = Fabric.of(contender);
        return inWorker(contender, side -> {
            if (rails == 1) {
                System.setProperty("netty.rdma.lateAfter", "off");
                side.own(() -> System.clearProperty("netty.rdma.lateAfter"));
            }
            SocketAddress echo = fabric.listen(side, List.of(fabric.lane), rails, false);
            Node client = fabric.client(side, List.of(fabric.lane), rails);
            buildRails(side.own(new Meters()), client, echo, rails);
            return PingHandler.run(client, echo, Contender.PING_BYTES, RoundTripTimer.withLeadIn(duration))
                    .micros(50);
        });
    }

    /** The healthy connection's loop streams to all the stopped ones. */
    static Map<Metric, Double> besideStoppedPeers(Contender contender, Duration duration) throws IOException {
        Fabric fabric = Fabric.of(contender);
        List<Double> micros = inWorker(contender, side -> {
            List<Lane> lanes = List.of(fabric.lane);
            SocketAddress echo = fabric.listen(side, lanes, 1, false);
            Node client = fabric.client(side, lanes, 1);
            RoundTrips alone = PingHandler.run(client, echo, Contender.PING_BYTES, RoundTripTimer.withLeadIn(duration));

            Node stopped = side.open(Transport.RDMA, lanes, STOPPED_LOOPS);
            SocketAddress sink = Load.listen(stopped, new InetSocketAddress("127.0.0.1", 0), false);
            List<Channel> stuck = new ArrayList<>();
            while (stuck.size() < STOPPED_LOOPS * CONNECTIONS_PER_STOPPED_LOOP) {
                stuck.add(client.connect(sink, new ChannelInboundHandlerAdapter()));
                Contender.requireLane(fabric.lane, Node.laneOf(stuck.getLast()));
            }
            CompletableFuture<Void> resume = new CompletableFuture<>();
            side.own(() -> resume.complete(null));
            stopped.group().forEach(loop -> loop.execute(resume::join));
            ByteBuf bulk = Payload.allocate(256 << 10);
            side.own(bulk::release);

            PingHandler during =
                    new PingHandler(Contender.PING_BYTES, new RoundTripTimer(Duration.ZERO, duration), Duration.ZERO);
            client.connect(echo, during);
            for (Channel channel : stuck) {
                channel.config().setOption(ChannelOption.SO_LINGER, 0);
                channel.writeAndFlush(bulk.retainedSlice(), channel.voidPromise());
                channel.eventLoop().submit(() -> {}).await();
            }
            double longest = during.progress().await().micros(100);
            RoundTrips beside =
                    PingHandler.run(client, echo, Contender.PING_BYTES, RoundTripTimer.withLeadIn(duration));
            return List.of(alone.micros(50), beside.micros(50), longest);
        });
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(ALONE, micros.get(0));
        values.put(BESIDE_STOPPED, micros.get(1));
        values.put(LONGEST_BESIDE_STOPPED, micros.get(2));
        return values;
    }

    /** With default settings only bulk traffic builds rails. The connection that made it stays, and so does the trunk. */
    private static void buildRails(Meters meters, Node client, SocketAddress echo, int rails)
            throws IOException, InterruptedException {
        long deadlineNs = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
        do {
            Load.pings(1 << 20, Duration.ZERO)
                    .start(client, echo, Duration.ofMillis(20L * Guest.SLOWNESS))
                    .await();
        } while (meters.read("rails", "state", "active") < 2 * rails && System.nanoTime() - deadlineNs < 0);
        awaitRails(meters, rails);
    }

    private static void awaitRails(Meters meters, int rails) throws IOException, InterruptedException {
        for (int polls = 0; meters.read("rails", "state", "active") < 2 * rails; polls++) {
            if (polls == 300) {
                throw new IOException("the trunk did not get " + rails + " rails");
            }
            Thread.sleep(100);
        }
    }

    private static <R> R inWorker(Contender contender, Worker.Call<R> trial) throws IOException {
        return contender.workers().getFirst().callAndReset(trial);
    }
}
