package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.ControlCodec;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Peers that start a handshake and do not finish it. */
class HandshakeLimitTest {
    private final AtomicInteger accepted = new AtomicInteger();

    @Test
    void clientsBeyondMaxHandshakesWaitTheirTurn() throws Exception {
        try (Rig rig = new Rig("lanes=shm", "maxHandshakes=2")) {
            Bystander bystander = new Bystander(rig, Lane.SHM);
            Channel listener = rig.listen(_ -> accepted.incrementAndGet());
            try (ScriptedPeer first = ScriptedPeer.silent(listener).send(Preamble.CLIENT.bytes());
                    ScriptedPeer _ = ScriptedPeer.silent(listener)) {
                ChannelFuture third = rig.dial(listener.localAddress());
                assertThat(third.await(300, TimeUnit.MILLISECONDS)).isFalse();
                bystander.check();

                first.hangUp();
                Await.result(third);
                Await.until("only the third is accepted", () -> accepted.get() == 1);
            }
        }
    }

    /** The cuts are inside the preamble, after it, inside the header, and one byte short of the hello. */
    @ParameterizedTest
    @ValueSource(ints = {3, 8, 20, 62})
    void aClientThatStallsIsDroppedAtTheHandshakeTimeout(int sentBytes) throws Exception {
        byte[] hello = ScriptedPeer.frame(Frame.CONTROL, 0, ControlCodec.encode(ScriptedPeer.hello(List.of(Lane.TCP))));
        byte[] opening = ByteBuffer.allocate(Preamble.BYTES + hello.length)
                .put(Preamble.CLIENT.bytes())
                .put(hello)
                .array();
        assertThat(opening.length).isGreaterThan(sentBytes);
        try (Rig rig = new Rig("lanes=shm,tcp")) {
            Bystander bystander = new Bystander(rig, Lane.SHM);
            rig.server.option(RdmaChannelOption.HANDSHAKE_TIMEOUT, Duration.ofMillis(200));
            rig.server.option(RdmaChannelOption.ACCEPT_PLAIN, false);
            Channel listener = rig.listen(_ -> accepted.incrementAndGet());
            Baseline baseline = Baseline.now();
            long startNs = System.nanoTime();
            try (ScriptedPeer peer = ScriptedPeer.silent(listener)) {
                peer.send(Arrays.copyOf(opening, sentBytes)).awaitHangUp();
            }
            assertThat(Duration.ofNanos(System.nanoTime() - startNs))
                    .isBetween(Duration.ofMillis(200), Duration.ofSeconds(9));
            baseline.awaitReturn();
            bystander.check();
            assertThat(accepted).hasValue(0);
        }
    }

    @Test
    void aServerThatStallsFailsTheConnectAtTheHandshakeTimeout() throws Exception {
        try (Rig rig = new Rig("handshakeTimeout=200ms");
                ScriptedPeer peer = ScriptedPeer.connect(rig, ScriptedPeer.Role.SERVER)) {
            assertThat(Await.failure(peer.product))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContaining("no handshake within 200ms (netty.rdma.handshakeTimeout)");
            peer.awaitHangUp();
        }
    }

    @Test
    void anOfferThatIsNotAnsweredGivesWayToTheNextLane() throws Exception {
        try (Rig rig = new Rig("lanes=shm,tcp")) {
            rig.server.childOption(RdmaChannelOption.HANDSHAKE_TIMEOUT, Duration.ofMillis(200));
            try (ScriptedPeer peer =
                    ScriptedPeer.greeted(rig, ScriptedPeer.Role.CLIENT, List.of(Lane.SHM, Lane.TCP), new Echo())) {
                assertThat(peer.await(Control.Offer.class).lane()).isEqualTo(Lane.SHM);
                assertThat(peer.await(Control.Commit.class).lane()).isEqualTo(Lane.TCP);
                assertThat(Await.result(peer.product).laneRefusals().get(Lane.SHM))
                        .contains("did not answer the offer");
            }
        }
    }
}
