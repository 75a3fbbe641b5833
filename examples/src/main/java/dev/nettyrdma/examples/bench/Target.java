package dev.nettyrdma.examples.bench;

import static dev.nettyrdma.examples.bench.Peer.EPOLL;
import static dev.nettyrdma.examples.bench.Peer.IO_URING;
import static dev.nettyrdma.examples.bench.Peer.RDMA;

import java.util.List;
import java.util.stream.Stream;

/** A figure that the transport is held to. Ratios are of medians within one run. */
record Target(String text, double value, Bound bound, double limit) {
    enum Bound {
        AT_LEAST,
        AT_MOST
    }

    static List<Target> of(Scenario scenario, Results r, Rig.Plan plan) {
        Metric stream = Metric.bandwidth(Scenario.STREAM_BYTES);
        return switch (scenario) {
            case RTT ->
                List.of(
                        atLeast("p50: the better of epoll and io_uring / rdma", timeGain(r, Metric.P50), 25),
                        atLeast("p99: the better of epoll and io_uring / rdma", timeGain(r, Metric.P99), 10),
                        atLeast("p50: epoll / PLAIN lane", r.ratio(Metric.P50, EPOLL, Peer.RDMA_PLAIN), 0.95));
            case STREAM ->
                List.of(
                        atLeast("rdma / the better of epoll and io_uring", rateGain(r, stream), 3),
                        atLeast("TCP lane / epoll", r.ratio(stream, Peer.RDMA_TCP, EPOLL), 0.85),
                        atLeast("PLAIN lane / epoll", r.ratio(stream, Peer.RDMA_PLAIN, EPOLL), 0.95));
            case SMALL ->
                List.of(
                        atLeast("rdma / io_uring", r.ratio(Metric.WRITES, RDMA, IO_URING), 1.5),
                        atLeast(
                                "with promises: rdma / io_uring",
                                r.ratio(Metric.PROMISED_WRITES, RDMA, IO_URING),
                                1.5));
            case SWEEP ->
                List.of(atLeast(
                        "rdma / the better of epoll and io_uring, at the worst size",
                        r.metrics().stream()
                                .mapToDouble(size -> rateGain(r, size))
                                .min()
                                .orElse(Double.NaN),
                        1));
            case MANY -> many(r, plan);
            case MIXED ->
                List.of(
                        atLeast("p50: the better of epoll and io_uring / rdma", timeGain(r, Metric.P50), 10),
                        atLeast("p99: the better of epoll and io_uring / rdma", timeGain(r, Metric.P99), 3));
            case PACED ->
                RandomArrivals.RATES.stream().flatMap(rate -> paced(r, rate)).toList();
            case COLD ->
                Stream.of(1, Scenario.MANY_CONNECTIONS)
                        .map(count -> faster(r, Metric.busy(count, Contender.PING_BYTES), 1.5))
                        .toList();
            case GRPC_LOAD ->
                GrpcUnary.LOAD_SIZES.stream()
                        .map(size -> faster(r, Metric.calls(size), 1.5))
                        .toList();
            case SOFT_ROCE_CONNECT ->
                List.of(atMost(
                        "RC / TCP lane",
                        r.ratio(Metric.opening(Scenario.MANY_CONNECTIONS), Peer.RDMA_RC, Peer.RDMA_TCP),
                        2));
            // The smallest object takes 16 bytes, so this allows none per message but does allow a timer's.
            case GARBAGE ->
                r.metrics().stream()
                        .map(metric -> atMost(
                                metric + ", on the worst lane",
                                r.peers().stream()
                                        .filter(peer -> peer != EPOLL)
                                        .mapToDouble(peer -> r.median(metric, peer))
                                        .max()
                                        .orElse(Double.NaN),
                                1))
                        .toList();
            case CPU ->
                List.of(
                        atMost(Metric.PACED_CPU.toString(), r.median(Metric.PACED_CPU, RDMA), 3),
                        atMost(Metric.IDLE_CPU.toString(), r.median(Metric.IDLE_CPU, RDMA), 1));
            case BUSY ->
                List.of(
                        atLeast("round trips: rdma / epoll", r.ratio(Metric.ROUND_TRIP_RATE, RDMA, EPOLL), 1),
                        atLeast("stream: rdma / epoll", r.ratio(stream, RDMA, EPOLL), 1));
            case CONNECT ->
                List.of(
                        atMost("alone: rdma-auto / epoll", r.ratio(Metric.CONNECT_ALONE, Peer.RDMA_AUTO, EPOLL), 1.2),
                        atMost("alone: rdma / epoll", r.ratio(Metric.CONNECT_ALONE, RDMA, EPOLL), 1.5),
                        atMost(
                                "right after a close: rdma / epoll",
                                r.ratio(Metric.CONNECT_AFTER_CLOSE, RDMA, EPOLL),
                                1.5));
            case UPGRADE ->
                r.metrics().stream()
                        .map(metric -> atMost(metric.toString(), r.median(metric, Peer.RDMA_AUTO), 10))
                        .toList();
            case GRPC -> List.of(atLeast("p50: epoll / rdma", r.ratio(Metric.P50, EPOLL, RDMA), 1.5));
            case SIM ->
                List.of(
                        atMost(
                                "RC: us more than C",
                                r.median(Metric.P50, Peer.SIM_RC) - r.median(Metric.P50, Peer.SIM_RC_IN_C),
                                1),
                        atMost(
                                "SRD: us more than C",
                                r.median(Metric.P50, Peer.SIM_SRD) - r.median(Metric.P50, Peer.SIM_SRD_IN_C),
                                1));
            case REGISTERED -> {
                Metric fewest = Metric.registeredWith(plan.idleCounts().getFirst());
                Metric most = Metric.registeredWith(plan.idleCounts().getLast());
                yield Stream.of(Peer.SIM_RC, Peer.SIM_SRD)
                        .map(peer -> atMost(
                                peer + ": " + most.name() + " / " + fewest.name(),
                                r.median(most, peer) / r.median(fewest, peer),
                                1))
                        .toList();
            }
            case RAILS ->
                onSimulatedLanes(r, "with rails / without", RailTrials.WITH_RAILS, RailTrials.WITHOUT_RAILS, 1.05);
            case STOPPED ->
                onSimulatedLanes(r, "p50 beside them / alone", RailTrials.BESIDE_STOPPED, RailTrials.ALONE, 10);
            case FAILOVER -> gaps(r, List.of(Peer.SIM_RC, Peer.SIM_SRD), 50);
            case SOFT_ROCE_FAILOVER -> gaps(r, List.of(Peer.RDMA_RC), 250);
            case SOFT_ROCE_RAILS -> {
                double one = r.median(RailTrials.ONE_RAIL, Peer.RDMA_RC);
                double slow = r.median(RailTrials.SLOW_RAIL, Peer.RDMA_RC);
                yield List.of(
                        atLeast("two rails / one", r.median(RailTrials.TWO_RAILS, Peer.RDMA_RC) / one, 1.8),
                        atLeast(
                                "uneven rails / their sum",
                                r.median(RailTrials.UNEVEN_RAILS, Peer.RDMA_RC) / (one + slow),
                                0.9));
            }
            case SOFT_ROCE -> List.of(atLeast("RC / ib_send_bw", r.ratio(stream, Peer.RDMA_RC, Peer.IB_SEND_BW), 0.8));
            // These trials cannot take turns, so their medians would show how the machine changed in between.
            case IDLE -> {
                int most = plan.idleCounts().getLast();
                Metric resident = Metric.residentAmong(most);
                yield List.of(
                        atMost(
                                "p50 beside " + most + " / alone, best round of each",
                                r.lowest(Metric.roundTripBeside(most), RDMA)
                                        / r.lowest(Metric.roundTripBeside(0), RDMA),
                                1.2),
                        atMost(resident.toString(), r.median(resident, RDMA), 64));
            }
        };
    }

    private static List<Target> onSimulatedLanes(Results r, String text, Metric over, Metric under, double limit) {
        return Stream.of(Peer.SIM_RC, Peer.SIM_SRD)
                .map(peer -> atMost(peer + ": " + text, r.median(over, peer) / r.median(under, peer), limit))
                .toList();
    }

    private static List<Target> gaps(Results r, List<Peer> peers, double millis) {
        return peers.stream()
                .flatMap(peer -> Stream.of(RailTrials.GAP_WITH_RAIL, RailTrials.GAP_WITH_SOCKET)
                        .map(gap -> atMost(peer + ": " + gap, r.median(gap, peer), millis)))
                .toList();
    }

    private static List<Target> many(Results r, Rig.Plan plan) {
        double worst = plan.busyCounts().stream()
                .flatMap(count -> BusyConnections.SIZES.stream().map(size -> Metric.busy(count, size)))
                .mapToDouble(load -> rateGain(r, load))
                .min()
                .orElse(Double.NaN);
        Metric shared = Metric.sharedWith(Scenario.MANY_CONNECTIONS);
        return List.of(
                faster(r, Metric.busy(Scenario.MANY_CONNECTIONS, BusyConnections.SIZES.getFirst()), 8),
                faster(r, Metric.busy(Scenario.MANY_CONNECTIONS, BusyConnections.SIZES.getLast()), 2.5),
                atLeast("rdma / the better of epoll and io_uring, at the worst load", worst, 1),
                atMost(shared.toString(), r.median(shared, RDMA), 16));
    }

    private static Stream<Target> paced(Results r, int rate) {
        Metric p50 = Metric.paced(rate, "50");
        return Stream.of(
                atLeast(p50.name() + ": the better of epoll and io_uring / rdma", timeGain(r, p50), 1.3),
                atMost(rate + " a second, CPU: rdma / epoll", r.ratio(Metric.pacedCpu(rate), RDMA, EPOLL), 1),
                atLeast(p50.name() + ": epoll / rdma-spin", r.ratio(p50, EPOLL, Peer.RDMA_SPIN), 10));
    }

    private static Target faster(Results r, Metric rate, double times) {
        return atLeast(rate.name() + ": rdma / the better of epoll and io_uring", rateGain(r, rate), times);
    }

    String verdict() {
        if (!Double.isFinite(value)) {
            return "not measured";
        }
        return (bound == Bound.AT_LEAST ? value >= limit : value <= limit) ? "met" : "missed";
    }

    private static double timeGain(Results r, Metric metric) {
        return Math.min(r.ratio(metric, EPOLL, RDMA), r.ratio(metric, IO_URING, RDMA));
    }

    private static double rateGain(Results r, Metric metric) {
        return Math.min(r.ratio(metric, RDMA, EPOLL), r.ratio(metric, RDMA, IO_URING));
    }

    private static Target atLeast(String text, double value, double limit) {
        return new Target(text, value, Bound.AT_LEAST, limit);
    }

    private static Target atMost(String text, double value, double limit) {
        return new Target(text, value, Bound.AT_MOST, limit);
    }
}
