package dev.nettyrdma.internal.control;

import dev.nettyrdma.Lane;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.net.ProtocolException;
import java.util.List;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Exchanges hello and welcome, fires {@link HandshakeDone}, and removes itself. */
public final class WireupHandler extends ChannelInboundHandlerAdapter {
    public static final int VERSION = 1;

    /**
     * What the handshake found out. {@code accepting} comes from the server, and only the server knows {@code
     * sameHost}.
     */
    public record HandshakeDone(List<Lane> peerLanes, boolean accepting, boolean sameHost) {}

    private final UUID host;
    private final List<Lane> lanes;
    private final @Nullable BooleanSupplier accepting;

    private WireupHandler(UUID host, List<Lane> lanes, @Nullable BooleanSupplier accepting) {
        this.host = host;
        this.lanes = lanes;
        this.accepting = accepting;
    }

    public static WireupHandler client(UUID host, List<Lane> lanes) {
        return new WireupHandler(host, lanes, null);
    }

    public static WireupHandler server(UUID host, List<Lane> lanes, BooleanSupplier accepting) {
        return new WireupHandler(host, lanes, accepting);
    }

    @Override
    public void handlerAdded(ChannelHandlerContext ctx) {
        if (accepting == null) {
            ctx.writeAndFlush(new Control.Hello(VERSION, VERSION, host, lanes), ctx.voidPromise());
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) throws ProtocolException {
        HandshakeDone greeted;
        if (accepting != null && message instanceof Control.Hello hello) {
            requireVersion(hello.minVersion(), hello.maxVersion());
            greeted = new HandshakeDone(hello.lanes(), accepting.getAsBoolean(), host.equals(hello.host()));
            ctx.fireUserEventTriggered(greeted);
            ctx.writeAndFlush(new Control.Welcome(VERSION, greeted.accepting(), lanes), ctx.voidPromise());
        } else if (accepting == null && message instanceof Control.Welcome welcome) {
            requireVersion(welcome.version(), welcome.version());
            ctx.fireUserEventTriggered(new HandshakeDone(welcome.lanes(), welcome.accepting(), false));
        } else {
            throw new ProtocolException(message.getClass().getSimpleName() + " came before the handshake");
        }
        ctx.pipeline().remove(this);
    }

    private static void requireVersion(int min, int max) throws ProtocolException {
        if (min > VERSION || max < VERSION) {
            throw new ProtocolException("one end speaks wire versions " + min + " to " + max + " and the other only "
                    + VERSION + "; upgrade netty-rdma on the older one");
        }
    }
}
