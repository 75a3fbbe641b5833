package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.ControlCodec;
import dev.nettyrdma.internal.control.WireupHandler;
import dev.nettyrdma.internal.control.WireupHandler.HandshakeDone;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.InternalChannel;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.StreamContext;
import dev.nettyrdma.internal.trunk.SwitchHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.ProtocolException;
import java.net.SocketException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Carries control messages between the socket and the connection's internal pipeline, and notes how the socket ended.
 */
final class ControlPipeline implements ControlSocket.Listener {
    private static final Logger LOG = System.getLogger(ControlPipeline.class.getName());

    /** The peer ended the connection and said why, so it needs no answer. */
    static final class AbortedException extends IOException {
        private static final long serialVersionUID = 1;

        AbortedException(String text) {
            super("the peer closed the connection: " + text);
        }
    }

    private final ControlSocket socket;
    private final Inbound inbound;
    private final StreamContext context;
    private final FrameDispatcher frames;
    private final Consumer<HandshakeDone> onHandshakeDone;
    private final Runnable onEnd;
    private final InternalChannel channel = InternalChannel.open(new Writer(), new Tail());

    private long lastStepNs;
    /** True until a hello or welcome lacks the flag, as those of the first release do. */
    private boolean peerHasSendBuffer = true;

    private boolean greeted;
    private boolean ended;
    private @Nullable IOException endCause;

    ControlPipeline(
            ControlSocket socket,
            Inbound inbound,
            StreamContext context,
            FrameDispatcher frames,
            Consumer<HandshakeDone> onHandshakeDone,
            Runnable onEnd) {
        this.socket = socket;
        this.inbound = inbound;
        this.context = context;
        this.frames = frames;
        this.onHandshakeDone = onHandshakeDone;
        this.onEnd = onEnd;
    }

    /** Installs the handlers, which starts the handshake. */
    void start(WireupHandler wireup, SwitchHandler switcher) {
        lastStepNs = context.loop().nanoTime();
        String tail = channel.pipeline().lastContext().name();
        channel.pipeline().addBefore(tail, "switch", switcher).addBefore("switch", "wireup", wireup);
    }

    void poll() {
        socket.poll();
    }

    void fire(Object event) {
        channel.pipeline().fireUserEventTriggered(event);
    }

    void send(Control message) {
        if (ended) {
            return;
        }
        LOG.log(Level.TRACE, "sending {0}", message);
        byte[] bytes = ControlCodec.encode(message);
        long frame = socket.claimControl();
        boolean greeting = message instanceof Control.Hello || message instanceof Control.Welcome;
        inbound.writeHeader(
                frame, Frame.CONTROL, greeting && peerHasSendBuffer ? Frame.HAS_SEND_BUFFER : 0, bytes.length, 0);
        Mem.copy(bytes, 0, frame + Frame.HEADER_BYTES, bytes.length);
        socket.commit(bytes.length);
        socket.flush();
    }

    /** Returns when the handshake began, or the peer last took a step in it or in building a lane. */
    long lastStepNs() {
        return lastStepNs;
    }

    /** Tells the peer why the connection ends, unless the peer ended it. */
    void sendAbort(IOException cause) {
        if (!(cause instanceof AbortedException)) {
            send(new Control.Abort(String.valueOf(cause.getMessage())));
        }
    }

    boolean peerHasSendBuffer() {
        return peerHasSendBuffer;
    }

    boolean isHandshakeDone() {
        return greeted;
    }

    boolean hasEnded() {
        return ended;
    }

    /** Returns the error for a socket that ended before the stream did. */
    IOException resetException() {
        IOException reset = new SocketException(
                "Connection reset by peer" + (endCause == null ? "" : " or lost: " + endCause.getMessage()));
        reset.initCause(endCause);
        return reset;
    }

    void close(boolean reset) {
        ended = true;
        socket.close(reset);
        channel.close();
    }

    @Override
    public void onSocketFrame(long frame, int length) {
        if (!greeted && Frame.type(frame) != Frame.CONTROL) {
            context.fault(new ProtocolException("a frame came before the handshake"));
        }
        if (frames.onFrame(null, frame, length) != Frame.CONTROL) {
            return;
        }
        if (!greeted) {
            peerHasSendBuffer = (Frame.flags(frame) & Frame.HAS_SEND_BUFFER) != 0;
        }
        byte[] bytes = new byte[length - Frame.HEADER_BYTES];
        Mem.copy(frame + Frame.HEADER_BYTES, bytes, 0, bytes.length);
        try {
            Control message = ControlCodec.decode(bytes);
            LOG.log(Level.TRACE, "received {0}", message);
            switch (message) {
                case null -> {}
                case Control.Abort(String text) -> context.fault(new AbortedException(text));
                case Control.CreditRequest(long offset) when greeted -> inbound.onCreditRequest(offset);
                case Control.Exiting(long offset) when greeted -> inbound.onPeerExiting(offset);
                default -> {
                    lastStepNs = context.loop().nanoTime();
                    channel.pipeline().fireChannelRead(message);
                }
            }
        } catch (ProtocolException e) {
            context.fault(e);
        }
    }

    @Override
    public void onSocketWritable() {
        context.wake();
    }

    @Override
    public void onSocketEnd(@Nullable IOException cause) {
        if (cause instanceof ProtocolException) {
            context.fault(cause);
        }
        ended = true;
        endCause = cause;
        onEnd.run();
        context.wake();
    }

    private final class Writer extends ChannelOutboundHandlerAdapter {
        @Override
        public void write(ChannelHandlerContext ctx, Object message, ChannelPromise promise) {
            // After a fault the peer is told only why; a welcome would make its connect succeed.
            if (context.fault() == null) {
                send((Control) message);
            }
            promise.trySuccess();
        }
    }

    private final class Tail extends ChannelInboundHandlerAdapter {
        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            if (event instanceof HandshakeDone handshake) {
                greeted = true;
                onHandshakeDone.accept(handshake);
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            context.fault(cause instanceof IOException io ? io : new IOException("internal error: " + cause, cause));
        }
    }
}
