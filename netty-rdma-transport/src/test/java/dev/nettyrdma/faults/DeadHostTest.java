package dev.nettyrdma.faults;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.ChildJvm;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.LeakCheck;
import dev.nettyrdma.testing.Namespace;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** A host that falls silent: two network namespaces of the test's own, joined by a veth pair. */
class DeadHostTest {
    private static final String NEAR = "192.0.2.1";
    private static final String FAR = "192.0.2.2";
    private static final int PORT = 9000;
    private static final Duration TIMEOUT = Duration.ofSeconds(2);
    private static final Duration SLACK = Duration.ofSeconds(6);

    @Test
    void isNoticedWithinThePeerTimeout() throws Exception {

        List<String> flags = List.of("-Dio.netty.leakDetection.level=paranoid");
        assertThat(ChildJvm.run(Namespace.isolated(flags, NearHost.class))).contains("noticed by 4 channels");
    }

    /** The survivor. It has idle and writing channels in both roles, and one that waits for ever. */
    static final class NearHost {
        private NearHost() {}

        public static void main(String[] arguments) throws Exception {
            ChildJvm.exitOnFailure();

            Process far = ChildJvm.of(Namespace.unshare("", "exec"), List.of(), FarHost.class)
                    .redirectErrorStream(false)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            assertThat(far.inputReader(UTF_8).lines().anyMatch("listening"::equals))
                    .isTrue();
            Namespace.ip(
                    ProcessHandle.current(),
                    "link add name near type veth peer name far address 02:00:00:00:00:02 netns " + far.pid(),
                    "address add " + NEAR + "/24 dev near",
                    "link set near up",
                    // Or failed address resolution would give the death away.
                    "neighbour replace " + FAR + " lladdr 02:00:00:00:00:02 dev near");
            Namespace.ip(far.toHandle(), "address add " + FAR + "/24 dev far", "link set far up");
            try (Rig rig = new Rig("lanes=shm,tcp", "peerTimeout=" + TIMEOUT.toMillis() + "ms")) {
                survive(rig, far);
            }
            assertThat(LeakCheck.collect()).isEmpty();
            System.exit(0);
        }

        private static void survive(Rig rig, Process far) throws Exception {
            Bystander bystander = new Bystander(rig, Lane.SHM);
            BlockingQueue<RdmaSocketChannel> accepted = new LinkedBlockingQueue<>();
            rig.server
                    .clone()
                    .childHandler(Rig.initializer(accepted::add))
                    .bind(NEAR, PORT)
                    .sync();
            Baseline baseline = Baseline.now();
            far.getOutputStream().write(new byte[2]);
            far.getOutputStream().flush();
            Await.until("the far host has called twice", () -> accepted.size() == 2);
            InetSocketAddress address = new InetSocketAddress(FAR, PORT);
            List<RdmaSocketChannel> channels =
                    List.of(accepted.remove(), rig.connect(address), accepted.remove(), rig.connect(address));
            rig.client.option(RdmaChannelOption.PEER_TIMEOUT, Duration.ZERO).option(ChannelOption.SO_LINGER, 0);
            RdmaSocketChannel patient = rig.connect(address);
            List<Checker> checkers = new ArrayList<>();
            for (RdmaSocketChannel channel : channels) {
                assertThat(channel.lane()).isEqualTo(Lane.TCP);
                assertThat(channel.laneRefusals().get(Lane.SHM)).contains("different hosts");
                checkers.add(new Checker(new Traffic(71)));
                channel.pipeline().addLast(checkers.getLast());
            }

            Namespace.ip(far.toHandle(), "address flush dev far");
            long diedNs = System.nanoTime();
            List<ChannelFuture> writes = channels.subList(0, 2).stream()
                    .map(channel -> channel.writeAndFlush(new Traffic(71).buffer(channel.alloc(), 0, 8 << 20)))
                    .toList();
            for (Checker checker : checkers) {
                assertThat(Await.failure(checker.ended))
                        .isInstanceOf(SocketException.class)
                        .hasMessageContaining("timed out");
            }
            assertThat(Duration.ofNanos(System.nanoTime() - diedNs))
                    .isBetween(TIMEOUT.dividedBy(2), TIMEOUT.plus(SLACK));
            for (ChannelFuture write : writes) {
                assertThat(Await.failure(write)).hasMessageContaining("timed out");
            }
            assertThat(patient.isActive()).as("with no timeout, nothing tells").isTrue();
            Await.result(patient.close());
            bystander.check();
            baseline.awaitReturn();
            System.out.println("noticed by " + checkers.size() + " channels");
        }
    }

    /** Listens, and calls the near host once for each byte of its input, with which it ends. */
    static final class FarHost {
        private FarHost() {}

        public static void main(String[] arguments) throws Exception {
            ChildJvm.exitOnFailure();

            Rig rig = new Rig("lanes=shm,tcp");
            rig.server.childHandler(new Echo()).bind(PORT).sync();
            System.out.println("listening");
            while (System.in.read() >= 0) {
                rig.connect(new InetSocketAddress(NEAR, PORT), new Echo());
            }
            System.exit(0);
        }
    }
}
