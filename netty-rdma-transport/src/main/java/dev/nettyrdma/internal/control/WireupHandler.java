package dev.nettyrdma.internal.control;

import dev.nettyrdma.Lane;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.net.ProtocolException;
import java.util.List;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Exchanges hello and welcome, fires {@link HandshakeDone}, and removes itself. */
public final class WireupHandler extends ChannelInboundHandlerAdapter {
    public static final int MIN_VERSION = 1;
    /** Version 2 has trunks: connections share links, and may have several. */
    public static final int MAX_VERSION = 2;

    /**
     * What the handshake found out. {@code accepting} comes from the server, and only the server knows {@code
     * sameHost} and {@code clientLoop}.
     */
    public record HandshakeDone(
            int version,
            List<Lane> peerLanes,
            boolean accepting,
            boolean sameHost,
            @Nullable UUID clientLoop) {}

    private final UUID host;
    private final List<Lane> lanes;
    private final @Nullable BooleanSupplier accepting;
    private final Supplier<@Nullable UUID> loop;

    private WireupHandler(
            UUID host, List<Lane> lanes, @Nullable BooleanSupplier accepting, Supplier<@Nullable UUID> loop) {
        this.loop = loop;
        this.host = host;
        this.lanes = lanes;
        this.accepting = accepting;
    }

    /** {@code loop} gives the name of the event loop that sends the hello. */
    public static WireupHandler client(UUID host, List<Lane> lanes, Supplier<@Nullable UUID> loop) {
        return new WireupHandler(host, lanes, null, loop);
    }

    public static WireupHandler server(UUID host, List<Lane> lanes, BooleanSupplier accepting) {
        return new WireupHandler(host, lanes, accepting, () -> null);
    }

    @Override
    public void handlerAdded(ChannelHandlerContext ctx) {
        if (accepting == null) {
            ctx.writeAndFlush(new Control.Hello(MIN_VERSION, MAX_VERSION, host, lanes, loop.get()), ctx.voidPromise());
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) throws ProtocolException {
        HandshakeDone greeted;
        if (accepting != null && message instanceof Control.Hello hello) {
            int version = chooseVersion(hello.minVersion(), hello.maxVersion());
            UUID clientLoop = version > 1 ? hello.loop() : null;
            greeted = new HandshakeDone(
                    version, hello.lanes(), accepting.getAsBoolean(), host.equals(hello.host()), clientLoop);
            ctx.fireUserEventTriggered(greeted);
            ctx.writeAndFlush(new Control.Welcome(version, greeted.accepting(), lanes), ctx.voidPromise());
        } else if (accepting == null && message instanceof Control.Welcome welcome) {
            chooseVersion(welcome.version(), welcome.version());
            ctx.fireUserEventTriggered(
                    new HandshakeDone(welcome.version(), welcome.lanes(), welcome.accepting(), false, null));
        } else {
            throw new ProtocolException(message.getClass().getSimpleName() + " came before the handshake");
        }
        ctx.pipeline().remove(this);
    }

    private static int chooseVersion(int min, int max) throws ProtocolException {
        if (min > MAX_VERSION || max < MIN_VERSION) {
            throw new ProtocolException("one end speaks wire versions " + min + " to " + max + " and the other only "
                    + MIN_VERSION + " to " + MAX_VERSION + "; upgrade netty-rdma on the older one");
        }
        return Math.min(max, MAX_VERSION);
    }
}
