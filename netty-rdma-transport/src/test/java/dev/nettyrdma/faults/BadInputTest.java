package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.ControlCodec;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.net.ConnectException;
import java.net.ProtocolException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** What a peer may not send on the wireup socket. Each closes its connection, and no other. */
class BadInputTest {
    private static final String FORGERY = "a\r\nERROR forged \u001b[2J {0} %n\0";
    private static final String ESCAPED = "a\\u000d\\u000aERROR forged \\u001b[2J {0} %n\\u0000";

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Case(String error, byte[] bytes) {
        @Override
        public String toString() {
            return error;
        }
    }

    private Rig rig;
    private Bystander bystander;
    private Checker checker = new Checker(new Traffic(51));

    @BeforeEach
    void start() throws Exception {
        rig = new Rig("lanes=tcp,shm", "window=16KiB");
        bystander = new Bystander(rig, Lane.TCP);
    }

    @AfterEach
    void finish() throws Exception {
        try (Rig _ = rig) {
            bystander.check();
        }
    }

    static Stream<Arguments> cases() {
        return Stream.of(
                        new Case("unknown frame type 0", ScriptedPeer.frame(0, 0)),
                        new Case("unknown frame type 4", ScriptedPeer.frame(Frame.PROBE, 0)),
                        new Case("starts at position 1, but 0 is next", ScriptedPeer.frame(Frame.DATA, 1, new byte[1])),
                        new Case("starts at position -1", ScriptedPeer.frame(Frame.DATA, -1, new byte[2])),
                        new Case(
                                "position 1 was acknowledged, but only 0 sent",
                                ScriptedPeer.frame(Frame.ACK, 0, 0, 1, 0)),
                        new Case("position -1 was acknowledged", ScriptedPeer.frame(Frame.ACK, 0, 0, -1, 0)),
                        new Case("credit up to offset -1", ScriptedPeer.frame(Frame.ACK, 0, 0, 0, -1)),
                        new Case(
                                "credit up to offset " + Long.MAX_VALUE,
                                ScriptedPeer.frame(Frame.ACK, 0, 0, 0, Long.MAX_VALUE)),
                        new Case(
                                "ends at offset 5, but 0 bytes came",
                                ScriptedPeer.frame(Frame.OPS, 0, ScriptedPeer.operation(Op.END, 0, 5))),
                        new Case(
                                "claims a payload of 65537",
                                ScriptedPeer.frame(Frame.OPS, 0, ScriptedPeer.operation(Op.WRITE, 65537, 0))),
                        new Case(
                                "operation 1 has a payload",
                                ScriptedPeer.frame(Frame.OPS, 0, ScriptedPeer.operation(Op.END, 1, 0))),
                        new Case("0 bytes is cut short", ScriptedPeer.frame(Frame.CONTROL, 0)),
                        new Case(
                                "65535 bytes is over its limit of 1024",
                                ScriptedPeer.frame(Frame.CONTROL, 0, new byte[] {3, -1, -1})),
                        new Case("unknown lane 9", ScriptedPeer.frame(Frame.CONTROL, 0, new byte[] {9, 9})),
                        new Case(
                                "Hello is out of place",
                                ScriptedPeer.frame(
                                        Frame.CONTROL, 0, ControlCodec.encode(ScriptedPeer.hello(List.of())))))
                .flatMap(bad -> Stream.of(ScriptedPeer.Role.values()).map(role -> Arguments.of(role, bad)));
    }

    @ParameterizedTest
    @MethodSource("cases")
    void aBadFrameClosesItsConnectionAndBothEndsLearnWhy(ScriptedPeer.Role role, Case bad) throws Exception {
        try (ScriptedPeer peer = ScriptedPeer.onTcp(rig, role, checker)) {
            assertRefused(peer.send(bad.bytes()), bad.error());
            assertThat(checker.bytes()).isZero();
        }
    }

    /** The socket can no longer be cut into frames, so it just closes. */
    @ParameterizedTest
    @CsvSource({"1, -1, 1048576", "1, 1048577, 1048576", "2, 2147483647, 1048576", "5, 8193, 8192"})
    void aLengthOverTheLimitIsRefusedBeforeItsPayloadComes(int type, int length, int limit) throws Exception {
        for (ScriptedPeer.Role role : ScriptedPeer.Role.values()) {
            checker = new Checker(new Traffic(51));
            try (ScriptedPeer peer = ScriptedPeer.onTcp(rig, role, checker)) {
                peer.send(ScriptedPeer.frame(type, length, 0, 0, 0));
                assertClosed(peer, "a frame claims " + length + " bytes; the limit is " + limit);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void dataBeyondTheCreditIsRefusedAndWhatCameBeforeIsDelivered(ScriptedPeer.Role role) throws Exception {
        rig.client.option(ChannelOption.AUTO_READ, false);
        rig.server.childOption(ChannelOption.AUTO_READ, false);
        byte[] window = ByteBufUtil.getBytes(
                new Traffic(51).fill(Unpooled.wrappedBuffer(new byte[16384]).clear(), 0, 16384));
        try (ScriptedPeer peer = ScriptedPeer.onTcp(rig, role, checker)) {
            peer.send(ScriptedPeer.frame(Frame.DATA, 0, window))
                    .send(ScriptedPeer.frame(Frame.DATA, 16384, new byte[1]));
            assertRefused(peer, "data up to offset 16385 came with credit only up to 16384");
            assertThat(checker.bytes()).isEqualTo(16384);
        }
    }

    @Test
    void aClientOfAnotherVersionIsToldToUpgradeAndNeverAccepted() throws Exception {
        try (ScriptedPeer peer = ScriptedPeer.connect(rig, ScriptedPeer.Role.CLIENT)) {
            peer.send(new Control.Hello(98, 99, RdmaRuntime.get().hostId(), List.of(Lane.TCP), null));
            assertThat(peer.await(Control.Abort.class).text()).contains("versions 98 to 99", "upgrade netty-rdma");
            peer.awaitHangUp();
            bystander.check();
            assertThat(peer.product).isNotDone();
        }
    }

    @Test
    void aServerOfAnotherVersionFailsTheConnect() throws Exception {
        try (ScriptedPeer peer = ScriptedPeer.connect(rig, ScriptedPeer.Role.SERVER)) {
            peer.send(new Control.Welcome(99, true, List.of(Lane.TCP)));
            assertThat(Await.failure(peer.product))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContainingAll("versions 99 to 99", "upgrade netty-rdma");
            peer.awaitHangUp();
        }
    }

    @ParameterizedTest
    @EnumSource
    void dataBeforeTheHandshakeReachesNoHandler(ScriptedPeer.Role role) throws Exception {
        try (ScriptedPeer peer = ScriptedPeer.connect(rig, role, checker)) {
            peer.send(ScriptedPeer.frame(Frame.DATA, 0, new byte[10]));
            assertThat(peer.await(Control.Abort.class).text()).contains("a frame came before the handshake");
            peer.awaitHangUp();
            assertThat(checker.bytes()).isZero();
        }
    }

    @Test
    void aPeerThatAsksWithoutReadingIsCutOff() throws Exception {
        byte[] request = ScriptedPeer.frame(Frame.CONTROL, 0, ControlCodec.encode(new Control.Request(Lane.RC)));
        ByteBuffer requests = ByteBuffer.allocate(1000 * request.length);
        while (requests.hasRemaining()) {
            requests.put(request);
        }
        try (ScriptedPeer peer = ScriptedPeer.onTcp(rig, ScriptedPeer.Role.CLIENT, checker)) {
            assertThatThrownBy(() -> {
                        for (int i = 0; i < 10_000; i++) {
                            peer.send(requests.array());
                        }
                    })
                    .isInstanceOf(SocketException.class);
            assertThat(Await.failure(checker.ended)).hasMessageContaining("keeps asking, but does not read");
        }
    }

    @ParameterizedTest
    @EnumSource
    void aPeersLastWordsStayText(ScriptedPeer.Role role) throws Exception {
        try (ScriptedPeer peer = ScriptedPeer.onTcp(rig, role, checker)) {
            peer.send(new Control.Abort(FORGERY));
            assertThat(Await.failure(checker.ended)).hasMessage("the peer closed the connection: " + ESCAPED);
        }
    }

    @Test
    void aServersReasonsStayText() throws Exception {
        try (ScriptedPeer peer = ScriptedPeer.onTcp(rig, ScriptedPeer.Role.SERVER, checker)) {
            RdmaSocketChannel client = Await.result(peer.product);
            ChannelFuture switched = client.switchLane(Lane.SHM);
            peer.await(Control.Request.class);
            Control.Refusal refusal = new Control.Refusal(Lane.SHM, LaneException.Reason.SETUP, FORGERY);
            peer.send(new Control.Commit(2, Lane.TCP, Control.SwitchReason.REQUEST, List.of(refusal), null));
            peer.send(new Control.Outcome(FORGERY));
            assertThat(Await.failure(switched)).hasMessage("could not switch to shm: " + ESCAPED);
            assertThat(client.laneRefusals()).containsEntry(Lane.SHM, ESCAPED);
        }
    }

    @Test
    void aClientsReasonsStayText() throws Exception {
        try (ScriptedPeer peer =
                ScriptedPeer.greeted(rig, ScriptedPeer.Role.CLIENT, List.of(Lane.SHM, Lane.TCP), checker)) {
            peer.send(new Control.Down(
                    peer.await(Control.Offer.class).generation(), LaneException.Reason.NO_DEVICE, FORGERY));
            assertThat(Await.result(peer.product).laneRefusals()).containsEntry(Lane.SHM, "on the client, " + ESCAPED);
        }
    }

    private void assertRefused(ScriptedPeer peer, String error) throws Exception {
        assertThat(peer.await(Control.Abort.class).text()).contains(error);
        assertClosed(peer, error);
    }

    private void assertClosed(ScriptedPeer peer, String error) throws Exception {
        peer.awaitHangUp();
        assertThat(Await.failure(checker.ended))
                .isInstanceOf(ProtocolException.class)
                .hasMessageContainingAll("the peer broke the netty-rdma protocol", error);
        Await.result(Await.result(peer.product).closeFuture());
    }
}
