package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.ControlCodec;
import dev.nettyrdma.internal.control.WireupHandler;
import dev.nettyrdma.internal.control.WireupHandler.Greeted;
import dev.nettyrdma.internal.link.ControlPath;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.InternalChannel;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.trunk.SwitchHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.ProtocolException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Joins the wireup socket to the connection's internal pipeline, and notes how the socket ended. */
final class ControlBridge implements ControlPath.Listener {
    private static final Logger LOG = System.getLogger(ControlBridge.class.getName());

    /** The peer ended the connection and said why, so it needs no answer. */
    static final class AbortedException extends IOException {
        private static final long serialVersionUID = 1;

        AbortedException(String text) {
            super("the peer closed the connection: " + text);
        }
    }

    private final ControlPath path;
    private final Carrier carrier;
    private final Consumer<Greeted> onGreeted;
    private final InternalChannel channel = InternalChannel.open(new Writer(), new Tail());
    private boolean greeted;
    private boolean ended;
    private @Nullable IOException endCause;

    ControlBridge(ControlPath path, Carrier carrier, Consumer<Greeted> onGreeted) {
        this.path = path;
        this.carrier = carrier;
        this.onGreeted = onGreeted;
    }

    /** Installs the handlers, which starts the handshake. */
    void start(WireupHandler wireup, SwitchHandler switcher) {
        String tail = channel.pipeline().lastContext().name();
        channel.pipeline().addBefore(tail, "switch", switcher).addBefore("switch", "wireup", wireup);
    }

    void fire(Object event) {
        channel.pipeline().fireUserEventTriggered(event);
    }

    void send(Control message) {
        LOG.log(Level.TRACE, "sending {0}", message);
        byte[] bytes = ControlCodec.encode(message);
        long frame = path.claimControl();
        carrier.receiver.writeHeader(frame, Frame.CONTROL, 0, bytes.length, 0);
        Mem.copy(bytes, 0, frame + Frame.HEADER_BYTES, bytes.length);
        path.commit(bytes.length);
        path.flush();
    }

    boolean isGreeted() {
        return greeted;
    }

    boolean hasEnded() {
        return ended;
    }

    @Nullable
    IOException endCause() {
        return endCause;
    }

    void close() {
        channel.close();
    }

    @Override
    public void onSocketFrame(long frame, int length) {
        if (!greeted && Frame.type(frame) != Frame.CONTROL) {
            carrier.fault(new ProtocolException("a frame came before the handshake"));
        }
        if (carrier.take(null, frame, length) != Frame.CONTROL) {
            return;
        }
        byte[] bytes = new byte[length - Frame.HEADER_BYTES];
        Mem.copy(frame + Frame.HEADER_BYTES, bytes, 0, bytes.length);
        try {
            Control message = ControlCodec.decode(bytes);
            LOG.log(Level.TRACE, "received {0}", message);
            if (message instanceof Control.Abort(String text)) {
                carrier.fault(new AbortedException(text));
            } else if (message != null) {
                channel.pipeline().fireChannelRead(message);
            }
        } catch (ProtocolException e) {
            carrier.fault(e);
        }
    }

    @Override
    public void onSocketWritable() {
        carrier.wake();
    }

    @Override
    public void onSocketEnd(@Nullable IOException cause) {
        if (cause instanceof ProtocolException) {
            carrier.fault(cause);
        }
        ended = true;
        endCause = cause;
        carrier.stop();
        carrier.wake();
    }

    private final class Writer extends ChannelOutboundHandlerAdapter {
        @Override
        public void write(ChannelHandlerContext ctx, Object message, ChannelPromise promise) {
            // After a fault the peer is told only why; a welcome would make its connect succeed.
            if (carrier.fault() == null) {
                send((Control) message);
            }
            promise.trySuccess();
        }
    }

    private final class Tail extends ChannelInboundHandlerAdapter {
        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            if (event instanceof Greeted handshake) {
                greeted = true;
                onGreeted.accept(handshake);
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            carrier.fault(cause instanceof IOException io ? io : new IOException("internal error: " + cause, cause));
        }
    }
}
