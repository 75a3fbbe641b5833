package dev.nettyrdma.examples.bench;

import static dev.nettyrdma.examples.bench.Peer.AERON;
import static dev.nettyrdma.examples.bench.Peer.EPOLL;
import static dev.nettyrdma.examples.bench.Peer.EPOLL_BUSY;
import static dev.nettyrdma.examples.bench.Peer.IO_URING;
import static dev.nettyrdma.examples.bench.Peer.RDMA;
import static dev.nettyrdma.examples.bench.Peer.RDMA_PLAIN;
import static dev.nettyrdma.examples.bench.Peer.RDMA_TCP;
import static dev.nettyrdma.examples.bench.Peer.SIM_RC;
import static dev.nettyrdma.examples.bench.Peer.SIM_SRD;
import static dev.nettyrdma.examples.bench.Peer.UCX;
import static dev.nettyrdma.examples.bench.Peer.UNIX;
import static dev.nettyrdma.examples.worker.Warmup.MAX_TRIALS;

import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** What is measured, and on which peers. {@link Target} judges the results. */
enum Scenario {
    RTT("Round trip, 64 B"),
    STREAM("Stream, 64 KiB"),
    SMALL("Small flushed writes"),
    SWEEP("Stream, by size"),
    MANY("Busy connections on one loop, each with one message in flight"),
    MIXED("Round trip, 64 B, beside a stream between the same loops"),
    PACED("Requests of 64 B at random times, timed from when each was due"),
    COLD("The first second in new JVMs"),
    GARBAGE("Heap allocated by both event loops"),
    CPU("CPU time of the busier event loop"),
    BUSY("8 busy loops: 4 in each process, one connection each"),
    CONNECT("Connect to first echoed byte"),
    UPGRADE("With peers=auto, connect to both ends on SHM"),
    GRPC("gRPC unary round trip, 64 B"),
    GRPC_LOAD("gRPC with its default executors, 64 calls in flight"),
    SIM("Round trip on the simulated NIC, 64 B"),
    IDLE("One active connection beside idle ones"),
    REGISTERED("Memory registered by both ends, on the simulated NIC"),
    RAILS("Round trips of 64 B and a stream, with and without rails, on the simulated NIC"),
    FAILOVER("Round trips of 64 B while their path goes dark, on the simulated NIC"),
    STOPPED("Round trip beside 300 connections to stopped peers, on the simulated NIC, 64 B"),
    SOFT_ROCE("Stream in the Soft-RoCE guest"),
    SOFT_ROCE_CONNECT("Opening connections in the Soft-RoCE guest"),
    // These come last, because they add a cable.
    SOFT_ROCE_RAILS("One stream over cables of 40 Mbit/s, in the Soft-RoCE guest"),
    SOFT_ROCE_FAILOVER("Round trips of 64 B while their cable is cut, in the Soft-RoCE guest");

    static final int STREAM_BYTES = 64 * 1024;

    static final int MANY_CONNECTIONS = 1000;

    private static final int LOOPS_PER_PROCESS = 4;
    /** Long enough for both ends to have released the connection before. */
    private static final Duration CONNECT_PAUSE = Duration.ofNanos(300_000);

    private static final List<Peer> ALL =
            List.of(RDMA, RDMA_TCP, RDMA_PLAIN, EPOLL, EPOLL_BUSY, IO_URING, UNIX, AERON, UCX);
    private static final List<Peer> SIM_PEERS = List.of(SIM_RC, Peer.SIM_RC_IN_C, SIM_SRD, Peer.SIM_SRD_IN_C);
    private static final List<Peer> SMALL_PEERS = List.of(RDMA, EPOLL, EPOLL_BUSY, IO_URING, UNIX, AERON, UCX);
    private static final List<Peer> SWEEP_PEERS = List.of(RDMA, EPOLL, IO_URING, UNIX);
    private static final List<Peer> GARBAGE_PEERS = List.of(RDMA, RDMA_TCP, RDMA_PLAIN, EPOLL, SIM_RC, SIM_SRD);
    private static final List<Peer> LOAD_PEERS = List.of(RDMA, EPOLL, IO_URING);
    private static final List<Peer> PACED_PEERS = List.of(RDMA, Peer.RDMA_SPIN, EPOLL, IO_URING);
    private static final List<Peer> RDMA_AND_EPOLL = List.of(RDMA, EPOLL);

    private final String title;

    Scenario(String title) {
        this.title = title;
    }

    String title() {
        return title;
    }

    Results measure(Rig rig) throws InterruptedException {
        Results results = new Results();
        switch (this) {
            case RTT -> rig.interleave(results, ALL, MAX_TRIALS, Contender::roundTrips);
            case STREAM -> rig.interleave(results, ALL, MAX_TRIALS, bandwidth(STREAM_BYTES));
            case SMALL -> rig.interleave(results, SMALL_PEERS, MAX_TRIALS, Scenario::smallWrites);
            case SWEEP -> {
                for (int size : rig.plan().sizes()) {
                    rig.interleave(results, SWEEP_PEERS, MAX_TRIALS, bandwidth(size));
                }
            }
            case MANY ->
                rig.interleaveNetty(
                        results,
                        LOAD_PEERS,
                        MAX_TRIALS / 4,
                        (pair, time) -> BusyConnections.sweep(pair, rig.plan().busyCounts(), time));
            case MIXED -> rig.interleaveNetty(results, LOAD_PEERS, MAX_TRIALS, NettyPair::roundTripsBesideStream);
            case PACED ->
                rig.interleaveNetty(
                        results,
                        PACED_PEERS,
                        MAX_TRIALS / 4,
                        (pair, time) -> RandomArrivals.measure(pair, time.multipliedBy(2)));
            case COLD -> {
                rig.retireAll();
                for (int count : List.of(1, MANY_CONNECTIONS)) {
                    rig.interleaveNetty(results, LOAD_PEERS, 0, (pair, time) -> {
                        // A second, with the default length of a trial.
                        var values = BusyConnections.first(
                                pair, count, time.multipliedBy(10).dividedBy(3));
                        rig.retire(pair);
                        return values;
                    });
                }
            }
            case GRPC_LOAD ->
                rig.interleaveNetty(
                        results,
                        LOAD_PEERS,
                        MAX_TRIALS / 3,
                        (pair, time) -> GrpcUnary.underLoad(pair, time.multipliedBy(3)));
            case SOFT_ROCE_CONNECT ->
                rig.interleaveNetty(
                        results,
                        List.of(Peer.RDMA_RC, RDMA_TCP),
                        1,
                        (pair, _) -> Map.of(
                                Metric.opening(MANY_CONNECTIONS),
                                BusyConnections.openingMillis(pair, MANY_CONNECTIONS)));
            case GARBAGE -> rig.interleave(results, GARBAGE_PEERS, MAX_TRIALS / 4, Scenario::garbage);
            case CPU -> rig.interleaveNetty(results, RDMA_AND_EPOLL, 0, Scenario::cpu);
            case BUSY -> rig.interleaveNetty(results, RDMA_AND_EPOLL, MAX_TRIALS, Scenario::busyLoops);
            case CONNECT ->
                rig.interleaveNetty(results, List.of(RDMA, Peer.RDMA_AUTO, EPOLL), MAX_TRIALS, Scenario::connect);
            case UPGRADE -> rig.interleaveNetty(results, List.of(Peer.RDMA_AUTO), MAX_TRIALS / 4, Upgrades::measure);
            case GRPC ->
                rig.interleaveNetty(
                        results,
                        RDMA_AND_EPOLL,
                        MAX_TRIALS,
                        (pair, time) -> Metric.percentiles(GrpcUnary.measure(pair, time)));
            case SIM -> rig.interleave(results, SIM_PEERS, MAX_TRIALS, Contender::roundTrips);
            case REGISTERED ->
                rig.interleave(
                        results,
                        List.of(SIM_RC, SIM_SRD),
                        0,
                        (nic, time) ->
                                ((SimulatedNic.Ours) nic).registered(rig.plan().idleCounts(), time));
            case SOFT_ROCE ->
                rig.interleave(results, List.of(Peer.RDMA_RC, Peer.IB_SEND_BW), 5, bandwidth(STREAM_BYTES));
            case RAILS -> rig.interleave(results, List.of(SIM_RC, SIM_SRD), MAX_TRIALS / 2, RailTrials::costs);
            case FAILOVER -> rig.interleave(results, List.of(SIM_RC, SIM_SRD), 3, RailTrials::failovers);
            case STOPPED -> rig.interleave(results, List.of(SIM_RC, SIM_SRD), 2, RailTrials::besideStoppedPeers);
            case SOFT_ROCE_RAILS -> rig.interleave(results, List.of(Peer.RDMA_RC), 1, RailTrials::streams);
            case SOFT_ROCE_FAILOVER -> rig.interleave(results, List.of(Peer.RDMA_RC), 1, RailTrials::failovers);
            case IDLE -> {
                rig.retireAll();
                rig.interleaveNetty(results, List.of(RDMA), 0, (pair, time) -> {
                    var values = Connections.idle(pair, rig.plan().idleCounts(), time, time.multipliedBy(8));
                    rig.retire(pair);
                    return values;
                });
            }
        }
        return results;
    }

    private static Rig.Trial<Contender> bandwidth(int size) {
        return (peer, time) -> Map.of(Metric.bandwidth(size), peer.messagesPerSecond(size, time) * size / 1e6);
    }

    private static Map<Metric, Double> smallWrites(Contender peer, Duration time)
            throws IOException, InterruptedException {
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(Metric.WRITES, peer.messagesPerSecond(64, time) / 1e6);
        if (peer instanceof NettyPair pair) {
            values.put(
                    Metric.PROMISED_WRITES,
                    pair.messagesPerSecond(Load.stream(64).withPromises(), 1, time) / 1e6);
        }
        return values;
    }

    private static Map<Metric, Double> garbage(Contender peer, Duration time) throws IOException {
        Duration window = time.dividedBy(2);
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(Metric.ROUND_TRIP_GARBAGE, peer.garbagePerMessage(Load.pings(Duration.ZERO), window));
        for (int size : List.of(64, STREAM_BYTES)) {
            values.put(Metric.streamGarbage(size), peer.garbagePerMessage(Load.stream(size), window));
        }
        return values;
    }

    private static Map<Metric, Double> cpu(NettyPair pair, Duration time) throws IOException {
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(
                Metric.PACED_CPU,
                pair.cost(Load.pings(Duration.ofMillis(10)), time.multipliedBy(2))
                        .cpuPercent());
        // One round trip before the window, and the next after it.
        values.put(
                Metric.IDLE_CPU,
                pair.cost(Load.pings(time.multipliedBy(3).dividedBy(2)), time).cpuPercent());
        return values;
    }

    private static Map<Metric, Double> busyLoops(NettyPair pair, Duration time) throws IOException {
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(
                Metric.ROUND_TRIP_RATE,
                pair.messagesPerSecond(Load.pings(Duration.ZERO), LOOPS_PER_PROCESS, time) / 1e3);
        values.put(
                Metric.bandwidth(STREAM_BYTES),
                pair.messagesPerSecond(Load.stream(STREAM_BYTES), LOOPS_PER_PROCESS, time) * STREAM_BYTES / 1e6);
        return values;
    }

    private static Map<Metric, Double> connect(NettyPair pair, Duration time) throws IOException {
        Map<Metric, Double> values = new LinkedHashMap<>();
        values.put(
                Metric.CONNECT_ALONE,
                Connections.connectToFirstByte(pair, CONNECT_PAUSE, time).micros(50));
        values.put(
                Metric.CONNECT_AFTER_CLOSE,
                Connections.connectToFirstByte(pair, Duration.ZERO, time).micros(50));
        return values;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
