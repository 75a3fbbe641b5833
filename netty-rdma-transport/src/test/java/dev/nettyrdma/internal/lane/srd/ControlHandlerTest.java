package dev.nettyrdma.internal.lane.srd;

import static dev.nettyrdma.internal.lane.srd.SrdFormatTest.A;
import static dev.nettyrdma.internal.lane.srd.SrdFormatTest.B;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler.Signal;
import dev.nettyrdma.internal.lane.nic.pending.SteppedLoop;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.embedded.EmbeddedChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ControlHandlerTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(5);

    private final SteppedLoop loop = new SteppedLoop(new Settings());
    private final Counters counters = new Counters(Lane.SRD, "efa_7");
    private final Packets packets = new Packets();
    private final List<Object> events = new ArrayList<>();
    private final List<SrdAddress> handles = new ArrayList<>();
    private final EmbeddedChannel channel = new EmbeddedChannel(new ChannelInboundHandlerAdapter() {
        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            events.add(event);
        }
    });
    private LaneException refusal;

    @BeforeEach
    void add() {
        channel.pipeline().addFirst(new ControlHandler(loop.loop, counters, A, TIMEOUT, peer -> {
            if (refusal != null) {
                throw refusal;
            }
            handles.add(peer);
        }));
    }

    @AfterEach
    void close() {
        loop.close();
    }

    @Test
    void holdsThePendingQueueFromTheStartUntilTheResponse() {
        assertEquals(List.of(Signal.HOLD), events);
        connect();
        assertEquals(new ControlMessage(Packet.CTL_REQ, A, B), channel.readOutbound());
        receive(Packet.CTL_REQ);
        assertEquals(List.of(Signal.HOLD), events);

        loop.advance(Duration.ofNanos(900));
        receive(Packet.CTL_RESP);
        assertEquals(List.of(Signal.HOLD, Signal.RELEASE), events);
        assertEquals(1, counters.get(Counter.CONTROL_EXCHANGES));
        assertEquals(900, counters.get(Counter.CONTROL_EXCHANGE_NS));
    }

    @Test
    void answersARequestOnceEvenBeforeItIsConnected() {
        receive(Packet.CTL_REQ);
        receive(Packet.CTL_REQ);
        assertEquals(List.of(B), handles);
        assertEquals(new ControlMessage(Packet.CTL_RESP, A, B), channel.readOutbound());
        assertNull(channel.readOutbound());
        assertEquals(1, counters.get(Counter.CONTROL_DROPS));
    }

    @Test
    void doesNotAnswerWithoutAnAddressHandle() {
        refusal = new LaneException(Reason.SETUP, "table full");
        assertSame(refusal, assertThrows(LaneException.class, () -> receive(Packet.CTL_REQ)));
        assertNull(channel.readOutbound());
    }

    @Test
    void leavesOnceItHasBothHeardAndAnswered() {
        connect();
        receive(Packet.CTL_RESP);
        assertNotNull(channel.pipeline().get(ControlHandler.class));
        receive(Packet.CTL_REQ);
        assertNull(channel.pipeline().get(ControlHandler.class));
        loop.advance(TIMEOUT);
        channel.checkException();
    }

    @Test
    void countsAndDropsResponsesThatAreUnaskedOrRepeated() {
        receive(Packet.CTL_RESP);
        assertEquals(List.of(Signal.HOLD), events);
        connect();
        receive(Packet.CTL_RESP);
        receive(Packet.CTL_RESP);
        assertEquals(2, counters.get(Counter.CONTROL_DROPS));
        assertEquals(List.of(Signal.HOLD, Signal.RELEASE), events);
        assertNull(channel.readInbound());
    }

    @Test
    void passesFramesOnMeanwhile() {
        Packet frame = packets.frame(A.endpointId(), 0, 0);
        channel.writeInbound(frame);
        assertSame(frame, channel.readInbound());
    }

    @Test
    void timeoutPointsAtSecurityGroupsAndIsFinal() {
        connect();
        loop.advance(TIMEOUT.minusNanos(1));
        channel.checkException();
        loop.advance(Duration.ofNanos(1));
        LaneException e = assertThrows(LaneException.class, channel::checkException);
        assertEquals(Reason.TIMEOUT, e.reason());
        assertTrue(
                e.getMessage()
                        .matches("efa_7: no CTL_RESP .* within 5s.*security groups.*netty.rdma.srd.controlTimeout"),
                e.getMessage());

        receive(Packet.CTL_RESP);
        assertEquals(List.of(Signal.HOLD), events);
    }

    @Test
    void closeCancelsTheTimeout() {
        connect();
        channel.close();
        loop.advance(TIMEOUT);
        channel.checkException();
    }

    private void connect() {
        channel.pipeline().fireUserEventTriggered(new ControlHandler.Connect(B));
    }

    private void receive(int type) {
        channel.writeInbound(packets.control(type, B, A));
    }
}
