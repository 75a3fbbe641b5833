package dev.nettyrdma.examples.info;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.examples.cli.Addresses;
import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What one connection to a server came to.
 *
 * @param lane null if it failed
 * @param passedOver why each lane that would have been better is not in use
 */
record Trial(
        String address,
        @Nullable String failure,
        @Nullable Lane lane,
        Map<String, String> details,
        Map<String, String> passedOver) {
    private static final List<Lane> BEST_FIRST = List.of(Lane.SHM, Lane.RC, Lane.SRD, Lane.TCP);
    /** Long enough for each lane to time out in turn, so that the lane reported is the settled one. */
    private static final Duration PATIENCE = Duration.ofMinutes(1);

    static Trial run(InetSocketAddress server) throws InterruptedException {
        String address = Node.format(server);
        try (Node node = new Node(Transport.RDMA, List.of(), 1)) {
            ChannelFuture connected = node.bootstrap()
                    .option(RdmaChannelOption.ACTIVATION_TIMEOUT, PATIENCE)
                    .handler(new Discard())
                    .connect(Addresses.resolve(server));
            if (!connected.await().isSuccess()) {
                throw new IOException("cannot connect to " + address, connected.cause());
            }
            RdmaSocketChannel channel = (RdmaSocketChannel) connected.channel();
            // With peers=auto, this waits until the connection has moved, or will not.
            channel.fence().await();
            Lane lane = channel.lane();
            Trial trial =
                    new Trial(address, null, lane, new TreeMap<>(channel.laneDetails()), passedOver(channel, lane));
            channel.close().await();
            return trial;
        } catch (IOException e) {
            return new Trial(address, Errors.describe(e), null, Map.of(), Map.of());
        }
    }

    Map<String, Object> asMap() {
        Map<String, Object> facts = new LinkedHashMap<>();
        facts.put("address", address);
        if (lane == null) {
            facts.put("problem", String.valueOf(failure));
        } else {
            facts.put("lane", lane.label());
            facts.put("details", details);
            facts.put("passedOver", passedOver);
        }
        return facts;
    }

    void print(PrintWriter out) {
        if (lane != null) {
            out.printf("%nConnected to %s on lane %s%n", address, lane.label());
            details.forEach((name, value) -> out.printf("  %-20s %s%n", name, Errors.oneLine(value)));
            passedOver.forEach((better, why) -> out.printf("  not %-4s %s%n", better + ":", Errors.oneLine(why)));
        }
    }

    private static Map<String, String> passedOver(RdmaSocketChannel channel, Lane chosen) {
        List<Lane> allowed = channel.config().getOption(RdmaChannelOption.LANES);
        Map<String, String> reasons = new LinkedHashMap<>();
        for (Lane lane : BEST_FIRST) {
            boolean better = chosen == Lane.PLAIN || BEST_FIRST.indexOf(lane) < BEST_FIRST.indexOf(chosen);
            String refusal = channel.laneRefusals().get(lane);
            if (refusal != null) {
                reasons.put(lane.label(), refusal);
            } else if (better) {
                reasons.put(lane.label(), whyUntried(lane, chosen, allowed));
            }
        }
        return reasons;
    }

    private static String whyUntried(Lane lane, Lane chosen, List<Lane> allowed) {
        if (chosen == Lane.PLAIN) {
            return "on the client, netty.rdma.peers leaves this address out";
        }
        if (!allowed.contains(lane)) {
            return "on the client, netty.rdma.lanes leaves it out";
        }
        return allowed.contains(chosen) && allowed.indexOf(chosen) < allowed.indexOf(lane)
                ? "on the client, netty.rdma.lanes puts " + chosen.label() + " first"
                : "not tried yet, because the server is not accepting connections";
    }

    private static final class Discard extends SimpleChannelInboundHandler<Object> {
        @Override
        protected void channelRead0(ChannelHandlerContext ctx, Object greeting) {}

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            // Only how the connection began is reported; a server may end it as it likes.
        }
    }
}
