package dev.nettyrdma.differential;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.differential.Step.Caller;
import dev.nettyrdma.differential.Step.Pace;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import io.netty.channel.socket.SocketChannel;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** One end's handler. It reads at the script's pace, checks the bytes, and takes down every event. */
final class End extends ChannelInboundHandlerAdapter {
    private static final int DELAYED_READS = 4;

    final Script.Options options;
    final Journal journal;
    final ExpectedBytes input = new ExpectedBytes();
    End peer;
    /** The same side of the script's other connection, if it has one. */
    End other;

    volatile SocketChannel channel;
    volatile Sender sender;
    volatile boolean activated;
    volatile boolean inactive;
    volatile boolean unregistered;
    volatile boolean inputEnded;

    private final Lane lane;
    private final Messages messages;
    private final CheckedRecvAllocator allocator;
    private final Map<Caller, Runnable> callbacks = new ConcurrentHashMap<>();
    private volatile boolean midRead;
    private boolean readRequested;
    private volatile Pace pace = Pace.AUTO_READ;
    private long readUpTo;
    private int delays;

    /** The lane is null on epoll. */
    End(Script.Options options, Journal journal, Lane lane, Messages messages) {
        this.options = options;
        this.journal = journal;
        this.lane = lane;
        this.messages = messages;
        allocator = new CheckedRecvAllocator(options.recvAllocator(), journal::fault);
    }

    @Override
    public void handlerAdded(ChannelHandlerContext ctx) {
        channel = (SocketChannel) ctx.channel();
        sender = new Sender(channel, lane, journal, peer, other, messages);
        channel.config().setAllowHalfClosure(options.halfClosure());
        channel.config().setAutoClose(options.autoClose());
        if (options.lingers() && lane != null) {
            channel.config().setSoLinger(2 * Connection.PATIENCE_SECONDS);
        }
        if (options.sendBuffer() != Script.UNSET) {
            channel.config().setSendBufferSize(options.sendBuffer());
        }
        if (options.lowWaterMarks()) {
            channel.config().setWriteBufferWaterMark(new WriteBufferWaterMark(150, 300));
        }
        if (options.recvAllocator() != CheckedRecvAllocator.Kind.DEFAULT) {
            channel.config().setRecvByteBufAllocator(allocator);
        }
        channel.closeFuture().addListener(_ -> journal.changed());
    }

    /** Runs the task once, in the next such callback. */
    void on(Caller callback, Runnable task) {
        callbacks.put(callback, task);
    }

    private void calledBack(Caller callback) {
        Runnable task = callbacks.get(callback);
        if (task != null) {
            task.run();
            callbacks.remove(callback);
            journal.changed();
        }
    }

    boolean awaitsCallback() {
        return !callbacks.isEmpty() || midRead;
    }

    boolean canWrite() {
        return channel.isActive() && !channel.isOutputShutdown();
    }

    boolean isReading() {
        return channel.isActive()
                && !inputEnded
                && (pace != Pace.AUTO_READ || channel.config().isAutoRead());
    }

    /** Starts to read at this pace. Call it on the loop. */
    void read(Pace newPace) {
        pace = newPace;
        readUpTo = Long.MAX_VALUE;
        delays = 0;
        channel.config().setAutoRead(pace != Pace.MANUAL);
        if (pace == Pace.MANUAL) {
            requestRead();
        }
    }

    /** Calls {@code read()} until so many bytes have come, and stays paused. Call it on the loop. */
    void readManually(long bytes) {
        readUpTo = input.received() + bytes;
        requestRead();
    }

    private void requestRead() {
        readRequested = true;
        channel.read();
    }

    /** Slows the reader down, unless its pace has been changed by then. */
    private void later(Runnable task) {
        Pace then = pace;
        long micros = delays++ < DELAYED_READS ? 200 : 0;
        channel.eventLoop()
                .schedule(
                        () -> {
                            if (pace == then) {
                                task.run();
                            }
                        },
                        micros,
                        TimeUnit.MICROSECONDS);
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        if (lane != null && ((RdmaSocketChannel) channel).lane() != lane) {
            journal.fault("active on " + ((RdmaSocketChannel) channel).lane());
        }
        journal.add("channelActive" + sender.state());
        calledBack(Caller.CHANNEL_ACTIVE);
        activated = true;
        journal.changed();
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        midRead = true;
        allocator.channelRead();
        // The end of the stream makes epoll read all that is left, even for a paused reader.
        if (!channel.config().isAutoRead() && !readRequested && !peerMayHaveEnded()) {
            journal.fault("channelRead while paused");
        }
        if (inputEnded || !channel.isActive()) {
            journal.fault("channelRead after the end");
        }
        readRequested = false;
        ByteBuf bytes = (ByteBuf) message;
        long from = input.received();
        if (!bytes.isReadable() || !input.receive(bytes.nioBuffer())) {
            journal.fault("wrong bytes between offsets " + from + " and " + input.received());
        }
        bytes.release();
        journal.add(new Event.Read(from, input.received()));
        calledBack(Caller.CHANNEL_READ);
        if (pace == Pace.STOP_AND_GO) {
            channel.config().setAutoRead(false);
            later(() -> channel.config().setAutoRead(true));
        }
    }

    private boolean peerMayHaveEnded() {
        return peer.sender.mayHaveEnded() || (sender.mayHaveEnded() && !peer.options.halfClosure());
    }

    @Override
    public void channelReadComplete(ChannelHandlerContext ctx) {
        allocator.channelReadComplete();
        if (midRead) {
            calledBack(Caller.CHANNEL_READ_COMPLETE);
            if (pace == Pace.MANUAL) {
                later(this::requestRead);
            } else if (input.received() < readUpTo && readUpTo != Long.MAX_VALUE) {
                requestRead();
            }
        }
        midRead = false;
        journal.changed();
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext ctx) {
        sender.writabilityChanged();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        String name = event.getClass().getSimpleName();
        if (event instanceof ChannelInputShutdownEvent) {
            endOfInput(new Event.InputEnded(name, sender.state()));
            calledBack(Caller.INPUT_SHUTDOWN);
        } else if (event instanceof ChannelInputShutdownReadComplete) {
            endOfInput(new Event.InputEnded(name, sender.state()));
            calledBack(Caller.INPUT_READ_COMPLETE);
            inputEnded = true;
            journal.changed();
        } else if (!(event instanceof LaneSwitchEvent)) {
            journal.add(new Event.Output(name + sender.state()));
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        journal.add(new Event.Caught(cause));
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        sender.channelInactive();
        inactive = true;
        endOfInput(new Event.Inactive(sender.state()));
        calledBack(Caller.INPUT_SHUTDOWN);
        calledBack(Caller.INPUT_READ_COMPLETE);
    }

    private void endOfInput(Event event) {
        if (midRead) {
            journal.fault("no channelReadComplete before " + event);
        }
        journal.add(event);
    }

    @Override
    public void channelUnregistered(ChannelHandlerContext ctx) {
        journal.add("channelUnregistered");
        unregistered = true;
        journal.changed();
    }
}
