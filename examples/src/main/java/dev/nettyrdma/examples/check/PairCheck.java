package dev.nettyrdma.examples.check;

import com.fasterxml.jackson.databind.JsonNode;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.examples.check.CheckServer.Request;
import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.net.Node;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.ChannelFuture;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Tries one of the client's ports with one of the server's. */
final class PairCheck {
    private static final int SMALL_BYTES = 64;
    private static final int LARGE_BYTES = 4 << 20;
    private static final int SMALLEST_MTU = 256;
    private static final int LARGEST_MTU = 4096;

    /** The median round trip of a small message, and the rate at which a large one is echoed. */
    record Speed(double roundTripMicros, double gigabitsPerSecond) {
        static Speed of(Conversation conversation, Duration duration) throws IOException, InterruptedException {
            return new Speed(
                    conversation.echo(SMALL_BYTES, duration).micros(50),
                    LARGE_BYTES
                            * 8e-3
                            / conversation.echo(LARGE_BYTES, duration).micros(50));
        }
    }

    /**
     * @param problem null if the pair works as it is set up
     * @param speed null if the pair carried no data
     * @param events what both ends' drivers counted under load
     * @param remarks what is amiss although the pair works
     */
    record Result(
            Host.Port client,
            Host.Port server,
            @Nullable String problem,
            Map<String, String> details,
            @Nullable Speed speed,
            @Nullable Double perftestGigabitsPerSecond,
            Map<String, Long> events,
            List<String> remarks) {}

    private final Node node;
    private final Host host;
    private final InetSocketAddress address;
    private final Host.Port client;
    private final Host.Port server;
    private final Lane lane;
    private final List<String> remarks = new ArrayList<>();

    PairCheck(Node node, Host host, InetSocketAddress address, Host.Port client, Host.Port server) {
        this.node = node;
        this.host = host;
        this.address = address;
        this.client = client;
        this.server = server;
        lane = Host.laneOf(host.report, client);
    }

    Result run(Duration duration) throws InterruptedException {
        return run(duration, null);
    }

    /** A refusal counts only if it is repeated, or one that passes by itself would be taken for a small MTU. */
    private Result run(Duration duration, @Nullable String earlierRefusal) throws InterruptedException {
        try (Conversation conversation = connect(null)) {
            RdmaSocketChannel channel = (RdmaSocketChannel) conversation.channel;
            ChannelFuture moved = channel.switchLane(lane).await();
            if (!moved.isSuccess()) {
                String refusal = Errors.describe(moved.cause());
                return earlierRefusal == null ? run(duration, refusal) : failed(diagnose(earlierRefusal));
            }
            if (earlierRefusal != null) {
                remarks.add("it worked only at the second try. The first: " + earlierRefusal);
            }
            Map<String, String> details = channel.laneDetails();
            Map<String, Long> before = events();
            for (int bytes = 2; bytes <= LARGE_BYTES; bytes *= 2) {
                for (int size = bytes - 1; size <= bytes + 1; size++) {
                    conversation.echo(size, Duration.ZERO);
                }
            }
            Speed speed = Speed.of(conversation, duration);
            if (channel.lane() != lane) {
                return failed(
                        "the lane failed under load: " + channel.laneRefusals().get(lane));
            }
            Map<String, Long> events = events();
            before.forEach((kind, count) -> events.merge(kind, -count, Long::sum));
            return new Result(
                    client,
                    server,
                    null,
                    details,
                    speed,
                    perftest(details, conversation.reply.report()),
                    events,
                    remarks);
        } catch (IOException e) {
            return failed(Errors.describe(e));
        }
    }

    private Result failed(String problem) {
        return new Result(client, server, problem, Map.of(), null, null, Map.of(), List.of());
    }

    /** The transport cannot tell a path that loses all packets from one that loses large ones. Smaller packets can. */
    private String diagnose(String refusal) throws IOException, InterruptedException {

        int mtu = 0;
        for (int next = SMALLEST_MTU; lane == Lane.RC && next < LARGEST_MTU && worksWithMtu(next); next *= 2) {
            mtu = next;
        }
        boolean silent = refusal.contains("RETRY_EXC") || refusal.contains("no frame crossed");
        if (mtu == 0 && !(silent && lane == Lane.RC)) {
            return refusal;
        }
        return mtu > 0
                ? "the path's MTU is smaller than the ports': packets of " + mtu
                        + " bytes pass, and larger ones are lost."
                        + " Raise the MTU on every switch and router between the hosts, or set -Dnetty.rdma.mtu=" + mtu
                : "no packet passes, even a small one, although TCP does. On RoCE, open UDP port 4791 in both directions;"
                        + " on InfiniBand, check netty.rdma.pkey. Or these two ports are not on one network";
    }

    private boolean worksWithMtu(int mtu) throws IOException, InterruptedException {
        try (Conversation conversation = connect(mtu)) {
            return ((RdmaSocketChannel) conversation.channel)
                    .switchLane(lane)
                    .await()
                    .isSuccess();
        }
    }

    private Conversation connect(@Nullable Integer mtu) throws IOException, InterruptedException {
        Bootstrap bootstrap = node.bootstrap()
                .option(RdmaChannelOption.LANES, List.of(Lane.TCP, lane))
                .option(RdmaChannelOption.PEERS, "all")
                .option(RdmaChannelOption.BYPASS_PROXY, true)
                .option(RdmaChannelOption.SHARE_LINKS, false)
                .option(RdmaChannelOption.DEVICE, client.toString())
                .option(RdmaChannelOption.RAILS, "1")
                .option(RdmaChannelOption.MTU, mtu);
        return new Conversation(node, bootstrap, address, new Request(server, null));
    }

    private Conversation ask(Request request) throws IOException, InterruptedException {
        return new Conversation(node, node.bootstrap().option(RdmaChannelOption.PEERS, "none"), address, request);
    }

    private Map<String, Long> events() throws IOException, InterruptedException {
        try (Conversation conversation = ask(new Request(server, null))) {
            Map<String, Long> both = host.events(client);
            conversation.reply.events().forEach((kind, count) -> both.merge(kind, count, Long::sum));
            return both;
        }
    }

    private @Nullable Double perftest(Map<String, String> details, JsonNode serverReport)
            throws IOException, InterruptedException {
        if (lane != Lane.RC || !Perftest.isInstalled()) {
            return null;
        }
        int serverGid = Host.device(serverReport, server).findValues("gids").stream()
                .flatMap(JsonNode::valueStream)
                .filter(gid -> gid.path("gid").asText().equals(details.get("peerGid"))
                        && gid.path("type").asText().equals(details.get("gidType")))
                .mapToInt(gid -> gid.path("index").asInt())
                .findFirst()
                .orElse(0);
        int mtu = Integer.parseInt(Objects.requireNonNull(details.get("mtu")));
        try (Conversation conversation = ask(new Request(server, new Perftest.Route(serverGid, mtu)))) {
            int tcpPort = conversation.reply.perftestPort();
            if (tcpPort == 0) {
                return null;
            }
            int gid = Integer.parseInt(details.getOrDefault("gidIndex", "0"));
            Double rate = Perftest.measure(address.getAddress(), tcpPort, host, client, new Perftest.Route(gid, mtu));
            if (rate == null) {
                remarks.add("ib_send_bw gave no figure. It needs TCP port " + tcpPort
                        + " on the server, and one version on both hosts");
            }
            return rate;
        }
    }
}
