package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.ConnectTimeoutException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ClosedChannelException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A peer whose process is stopped: its kernel answers, and its software does not. */
abstract class StoppedPeerContract {
    private static final int MIB = 1 << 20;
    private static final Duration LINGER = Duration.ofMillis(500);
    /** Far below the rig's own limits, which a wait that ignored the linger time would run into. */
    private static final Duration SLACK = Duration.ofSeconds(10);

    private final Traffic traffic = new Traffic(41);

    private final Lane lane;

    StoppedPeerContract(Lane lane) {
        this.lane = lane;
    }

    @Test
    void holdsUpNobodyAndEndingsComeOnTime() throws Exception {
        List<String> settings = List.of("lanes=" + lane.label(), "linger=" + LINGER.toMillis() + "ms");
        try (Rig rig = new Rig(settings, settings);
                Peer peer = Peer.inItsOwnProcess(settings)) {
            Bystander bystander = new Bystander(rig, lane);
            InetSocketAddress address = peer.listen("echo");
            RdmaSocketChannel closed = rig.connect(address, new Checker(traffic));
            RdmaSocketChannel shutDown = rig.connect(address, new Checker(traffic));
            assertThat(List.of(closed.lane(), shutDown.lane())).containsOnly(lane);
            stop(peer);
            ChannelFuture first = closed.writeAndFlush(traffic.buffer(closed.alloc(), 0, 8 * MIB));
            ChannelFuture second = shutDown.writeAndFlush(traffic.buffer(shutDown.alloc(), 0, 8 * MIB));
            bystander.check();

            rig.client.option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 200);
            assertThat(Await.failure(rig.dial(address))).isInstanceOf(ConnectTimeoutException.class);

            assertEndsAfterLinger(closed::close);
            assertThat(Await.failure(first)).isInstanceOf(ClosedChannelException.class);
            bystander.check();

            assertEndsAfterLinger(() -> rig.clientGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS));
            assertThat(Await.failure(second)).isInstanceOf(ClosedChannelException.class);
            peer.signal("CONT");
        }
    }

    @Test
    @Tag("full")
    void isNotTakenForADeadHostAndLosesNothing() throws Exception {
        List<String> settings = List.of("lanes=" + lane.label(), "peerTimeout=1s");
        try (Rig rig = new Rig(settings, settings);
                Peer peer = Peer.inItsOwnProcess(settings)) {
            Checker echoed = new Checker(traffic);
            RdmaSocketChannel channel = rig.connect(peer.listen("echo"), echoed);
            Await.result(channel.writeAndFlush(traffic.buffer(channel.alloc(), 0, 20_000)));
            echoed.awaitBytes(20_000);
            stop(peer);
            // On TCP the promise holds only while the peer's kernel has room: Linux times a zero window out too.
            int bytes = lane == Lane.TCP ? 20_000 : 8 * MIB;
            ChannelFuture written = channel.writeAndFlush(traffic.buffer(channel.alloc(), 20_000, bytes));
            boolean closed = channel.closeFuture().await(3, TimeUnit.SECONDS);
            peer.signal("CONT");

            assertThat(closed).as("closed, with %s", echoed.ended).isFalse();
            Await.result(written);
            echoed.awaitBytes(20_000L + bytes);
            assertThat(channel.lane()).isEqualTo(lane);
        }
    }

    /** A signal takes effect thread by thread. */
    private static void stop(Peer peer) throws Exception {
        peer.signal("STOP");
        Await.until("every thread has stopped", () -> {
            try (Stream<Path> threads =
                    Files.list(Path.of("/proc/" + peer.process().pid() + "/task"))) {
                return threads.allMatch(StoppedPeerContract::isStopped);
            }
        });
    }

    private static boolean isStopped(Path thread) {
        try {
            return Files.readString(thread.resolve("stat")).contains(") T ");
        } catch (IOException endedMeanwhile) {
            return true;
        }
    }

    private static void assertEndsAfterLinger(Callable<Future<?>> ending) throws Exception {
        long startNs = System.nanoTime();
        Await.result(ending.call());
        assertThat(Duration.ofNanos(System.nanoTime() - startNs)).isBetween(LINGER, LINGER.plus(SLACK));
    }
}
