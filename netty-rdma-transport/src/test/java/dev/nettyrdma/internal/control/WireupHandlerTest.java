package dev.nettyrdma.internal.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.WireupHandler.HandshakeDone;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.embedded.EmbeddedChannel;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class WireupHandlerTest {
    private static final UUID HOST = new UUID(1, 2);
    private static final List<Lane> CLIENT_LANES = List.of(Lane.SHM, Lane.TCP);
    private static final List<Lane> SERVER_LANES = List.of(Lane.RC, Lane.TCP);

    private static final UUID LOOP = new UUID(5, 6);

    private final List<Object> events = new ArrayList<>();

    @Test
    void aClientSaysHelloAndLeavesAfterTheWelcome() {
        EmbeddedChannel channel = channel(WireupHandler.client(HOST, CLIENT_LANES, () -> LOOP));
        assertThat(channel.<Control>readOutbound()).isEqualTo(new Control.Hello(1, 2, HOST, CLIENT_LANES, LOOP));

        channel.writeInbound(new Control.Welcome(1, false, SERVER_LANES));

        assertThat(events).containsExactly(new HandshakeDone(1, SERVER_LANES, false, false, null));
        assertThat(channel.pipeline().get(WireupHandler.class)).isNull();
    }

    @Test
    void aServerWelcomesALaterClientInTheVersionThatBothSpeak() {
        EmbeddedChannel channel = channel(WireupHandler.server(HOST, SERVER_LANES, () -> true));
        assertThat(channel.outboundMessages()).isEmpty();

        channel.writeInbound(new Control.Hello(1, 7, HOST, CLIENT_LANES, LOOP));

        assertThat(channel.<Control>readOutbound()).isEqualTo(new Control.Welcome(2, true, SERVER_LANES));
        assertThat(events).containsExactly(new HandshakeDone(2, CLIENT_LANES, true, true, LOOP));
        assertThat(channel.pipeline().get(WireupHandler.class)).isNull();
    }

    @Test
    void aClientOfVersionOneSharesNothing() {
        EmbeddedChannel channel = channel(WireupHandler.server(HOST, SERVER_LANES, () -> true));

        channel.writeInbound(new Control.Hello(1, 1, HOST, CLIENT_LANES, LOOP));

        assertThat(channel.<Control>readOutbound()).isEqualTo(new Control.Welcome(1, true, SERVER_LANES));
        assertThat(events).containsExactly(new HandshakeDone(1, CLIENT_LANES, true, true, null));
    }

    @Test
    void aServerNoticesAnotherHost() {
        channel(WireupHandler.server(HOST, SERVER_LANES, () -> false))
                .writeInbound(new Control.Hello(1, 1, new UUID(1, 3), CLIENT_LANES, null));

        assertThat(events).containsExactly(new HandshakeDone(1, CLIENT_LANES, false, false, null));
    }

    @Test
    void noCommonVersionIsRefusedWithTheRemedy() {
        EmbeddedChannel channel = channel(WireupHandler.server(HOST, SERVER_LANES, () -> true));

        assertThatThrownBy(() -> channel.writeInbound(new Control.Hello(3, 4, HOST, CLIENT_LANES, null)))
                .isInstanceOf(ProtocolException.class)
                .hasMessageContainingAll("3 to 4", "upgrade");
        assertThat(events).isEmpty();
    }

    @Test
    void nothingElseMayComeFirst() {
        EmbeddedChannel channel = channel(WireupHandler.client(HOST, CLIENT_LANES, () -> LOOP));

        assertThatThrownBy(() -> channel.writeInbound(new Control.Hello(1, 1, HOST, CLIENT_LANES, null)))
                .isInstanceOf(ProtocolException.class);
    }

    private EmbeddedChannel channel(WireupHandler handler) {
        return new EmbeddedChannel(handler, new ChannelInboundHandlerAdapter() {
            @Override
            public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
                events.add(event);
            }
        });
    }
}
