package dev.nettyrdma.differential;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.differential.Action.Call;
import dev.nettyrdma.differential.Action.OnOtherChannel;
import dev.nettyrdma.differential.Action.PromiseKind;
import dev.nettyrdma.differential.Action.WhenWritable;
import dev.nettyrdma.differential.Action.Write;
import dev.nettyrdma.differential.KnownDifferences.Allowance;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelProgressiveFuture;
import io.netty.channel.ChannelProgressiveFutureListener;
import io.netty.channel.ChannelPromise;
import io.netty.channel.FileRegion;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.socket.SocketChannel;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** Makes one end's calls, and takes down how they turn out. */
final class Sender {
    private static final ByteBufAllocator UNTRACKED = new UnpooledByteBufAllocator(true, true);

    private final SocketChannel channel;
    private final Lane lane;
    private final Journal journal;
    private final End peer;
    private final End other;
    private final ExpectedBytes stream;
    private final Messages messages;
    private final AtomicInteger pending = new AtomicInteger();
    private final Queue<ChannelFuture> closes = new ConcurrentLinkedQueue<>();
    private final Queue<FileRegion> regions = new ConcurrentLinkedQueue<>();
    private final Queue<ChannelFuture> zeroCopyWrites = new ConcurrentLinkedQueue<>();
    private final Queue<Action> stepActions = new ConcurrentLinkedQueue<>();
    private volatile List<Action> whenWritable = List.of();
    private volatile boolean writabilityRaces;
    private volatile boolean reset;
    private volatile boolean mayHaveEnded;
    private volatile boolean mayHaveClosed;
    private volatile boolean waitsForWindow;
    private volatile Throwable switchFailure;
    private boolean switching;

    /** The lane is null on epoll. */
    Sender(SocketChannel channel, Lane lane, Journal journal, End peer, End other, Messages messages) {
        this.other = other;
        this.lane = lane;
        this.peer = peer;
        this.channel = channel;
        this.journal = journal;
        stream = peer.input;
        this.messages = messages;
    }

    /** Makes a step's calls; see {@link Step.Calls} for {@code immediate}. */
    void perform(List<Action> actions, boolean immediate) {
        // A write from another thread tells of writability in a task, which a slow flush may or may not precede.
        writabilityRaces = !immediate && !channel.eventLoop().inEventLoop();
        Action.withNested(actions).forEach(stepActions::add);
        for (Action action : actions) {
            perform(action);
            if (immediate && action instanceof Call call) {
                inOrder(() -> returned(call, Action.bytes(actions)));
            }
        }
    }

    private void returned(Call call, int stepBytes) {
        boolean flushed = call == Call.FLUSH && canWrite();
        if (flushed && Transport.isFramed(lane) && mayExceedWindow(stepBytes) && hasQueuedWrites()) {
            waitsForWindow = true;
            allow(outcomesDependOnOrder() ? Allowance.OTHER_OUTCOMES : Allowance.LATE_OUTCOMES);
        }
        journal.add(new Event.Output(call + " returned" + state()));
        if (flushed && !(waitsForWindow && outcomesDependOnOrder())) {
            stream.flushed();
        }
    }

    private boolean mayExceedWindow(int bytes) {
        return peer.options.receiveBuffer() == Script.TINY_BUFFER && bytes > peer.options.surelyReceived();
    }

    private boolean hasQueuedWrites() {
        ChannelOutboundBuffer buffer = channel.unsafe().outboundBuffer();
        return buffer != null && buffer.totalPendingWriteBytes() > 0;
    }

    /** Whether it matters to this step if its callbacks run inside the flush or after it. */
    private boolean outcomesDependOnOrder() {
        boolean hasCallbacks =
                stepActions.stream().anyMatch(action -> !action.nested().isEmpty());
        return stepActions.stream()
                .anyMatch(action -> action == Call.RESET
                        || action instanceof WhenWritable
                        || action.isConditional()
                        || (hasCallbacks && action.endsOutput()));
    }

    void allow(Allowance allowance) {
        boolean otherCalls =
                allowance == Allowance.OTHER_OUTCOMES && stepActions.stream().anyMatch(Action::isConditional);
        journal.add(new Event.Allowed(otherCalls ? Allowance.OTHER_CALLS : allowance));
    }

    /** Makes the calls of a write's listener, or of {@code channelWritabilityChanged}. */
    private void performAfterWrite(List<Action> actions) {
        for (Action action : actions) {
            boolean endsInOrder = action == Call.CLOSE || action == Call.SHUTDOWN_OUTPUT;
            if (lane != null && endsInOrder && canWrite() && stream.hasWriteInFlight()) {
                allow(Allowance.OTHER_OUTCOMES);
            }
            perform(action);
        }
    }

    void channelInactive() {
        if (zeroCopyWrites.stream().anyMatch(write -> !write.isDone())) {
            allow(Allowance.EARLY_INACTIVE);
        }
    }

    /** Call it at rest, when the writes that waited for the window have left, also those with a void promise. */
    void noteLateWrites() {
        if (waitsForWindow && canWrite()) {
            stream.flushed();
        }
    }

    private boolean canWrite() {
        return channel.isActive() && !channel.isOutputShutdown();
    }

    private void perform(Action action) {
        if (action.endsOutput()) {
            mayHaveEnded = true;
            mayHaveClosed |= action != Call.SHUTDOWN_OUTPUT;
        }
        switch (action) {
            case Write write -> write(write);
            case WhenWritable later -> whenWritable = writabilityRaces ? List.of() : later.actions();
            case OnOtherChannel calls -> {
                // Once it is closed, further calls would race with its last events.
                if (other.channel.isActive()) {
                    other.sender.perform(calls.actions(), true);
                }
            }
            case Call.FLUSH -> {
                inOrder(stream::flushCalled);
                channel.flush();
            }
            case Call.SWITCH_LANE -> inOrder(this::switchLane);
            case Call.PAUSE -> inOrder(() -> channel.config().setAutoRead(false));
            case Call.SHUTDOWN_OUTPUT -> channel.shutdownOutput(watched("shutdownOutput"));
            case Call.CLOSE -> closes.add(channel.close());
            case Call.RESET -> inOrder(this::reset);
        }
    }

    private void switchLane() {
        if (!Transport.canSwitch(lane) || switching) {
            return;
        }
        RdmaSocketChannel ours = (RdmaSocketChannel) channel;
        Lane target = ours.lane() == lane ? Lane.TCP : lane;
        switching = true;
        pending.incrementAndGet();
        ours.switchLane(target).addListener(future -> {
            switching = false;
            if (!future.isSuccess()) {
                switchFailure = future.cause();
            } else if (ours.lane() != target) {
                switchFailure = new AssertionError("it succeeded on " + ours.lane());
            }
            pending.decrementAndGet();
            journal.changed();
        });
    }

    private void reset() {
        if (channel.isActive()) {
            reset = true;
            channel.config().setOption(ChannelOption.SO_LINGER, 0);
        }
        closes.add(channel.close());
    }

    private void write(Write write) {
        Object message = messages.create(write, () -> {
            if (!write.inTransferTo().isEmpty()) {
                journal.add(new Event.Output("transferTo of write#" + write.id()));
                write.inTransferTo().forEach(this::perform);
            }
        });
        if (message instanceof FileRegion region) {
            regions.add(region);
        } else if (message instanceof ByteBuf buffer && write.payload().copies() == 2) {
            Object first = write.payload() == Payload.HEAP_TWICE ? buffer.retain() : buffer.retainedDuplicate();
            send(write, first, watched("the first copy of write#" + write.id()));
        }
        byte[] refilled = write.payload() == Payload.REFILLED_ARRAY ? ((ByteBuf) message).array() : new byte[0];
        ChannelPromise promise = promise(write);
        send(write, message, promise);
        inOrder(() -> Arrays.fill(refilled, (byte) 0));
        if (write.promise() == PromiseKind.CANCELLED) {
            promise.cancel(false);
        }
    }

    private void send(Write write, Object message, ChannelPromise promise) {
        Runnable record = () -> stream.written(Messages.content(write), promise, canWrite());
        boolean onLoop = channel.eventLoop().inEventLoop();
        if (!write.payload().isRefused() && onLoop) {
            record.run();
        }
        if ((lane == Lane.RC || lane == Lane.SRD)
                && write.payload().isRegistered()
                && write.size() >= KnownDifferences.ZERO_COPY_BYTES) {
            zeroCopyWrites.add(promise);
        }
        if (write.payload() == Payload.RELEASED_HEAP && channel instanceof EpollSocketChannel) {
            // Epoll leaks the buffer that it meant to copy into, which must not count as a leak of ours.
            inOrder(() -> channel.config().setAllocator(UNTRACKED));
            channel.write(message, promise);
            inOrder(() -> channel.config().setAllocator(ByteBufAllocator.DEFAULT));
        } else {
            channel.write(message, promise);
        }
        if (!write.payload().isRefused() && !onLoop) {
            // From another thread, the write first queues a writability event, whose handler may write ahead of it.
            channel.eventLoop().execute(record);
        }
    }

    private ChannelPromise promise(Write write) {
        String name = "write#" + write.id();
        return switch (write.promise()) {
            case VOID -> channel.voidPromise();
            case PROGRESSIVE ->
                watch(channel.newProgressivePromise().addListener(new Progress(write)), name, write.inListener());
            case ORDINARY, CANCELLED -> watch(channel.newPromise(), name, write.inListener());
        };
    }

    /** A promise whose outcome is an event. */
    ChannelPromise watched(String operation) {
        return watch(channel.newPromise(), operation, List.of());
    }

    private ChannelPromise watch(ChannelPromise promise, String operation, List<Action> inListener) {
        pending.incrementAndGet();
        return promise.addListener(future -> {
            journal.add(new Event.Completed(operation, future.cause(), state()));
            checkOutcome(operation, promise);
            performAfterWrite(inListener);
            pending.decrementAndGet();
            journal.changed();
        });
    }

    private void checkOutcome(String operation, ChannelFuture outcome) {
        String disorder = stream.disorder(outcome);
        if (disorder != null) {
            journal.fault(operation + " " + disorder);
        } else if (outcome.cause() instanceof IOException && canWrite()) {
            journal.fault(operation + " failed while the output was open");
        }
    }

    void writabilityChanged() {
        if (!writabilityRaces) {
            journal.add(new Event.WritabilityChanged(channel.isActive(), state()));
        }
        if (channel.isWritable()) {
            List<Action> actions = whenWritable;
            whenWritable = List.of();
            performAfterWrite(actions);
        }
    }

    void endStep() {
        whenWritable = List.of();
        writabilityRaces = false;
        waitsForWindow = false;
        stepActions.clear();
    }

    String state() {
        return (channel.isActive() ? ", active" : ", inactive")
                + (channel.isOpen() == channel.isActive() ? "" : ", open " + channel.isOpen())
                + (writabilityRaces || channel.isWritable() ? "" : ", unwritable");
    }

    /** Runs a task at the point where the loop takes up a call that is made now, from whichever thread. */
    private void inOrder(Runnable task) {
        if (channel.eventLoop().inEventLoop()) {
            task.run();
        } else {
            channel.eventLoop().execute(task);
        }
    }

    boolean hasPendingPromises() {
        return pending.get() > 0 || (waitsForWindow && hasQueuedWrites());
    }

    /** True from before the peer can see the end, which the channel's own state is not. */
    boolean mayHaveEnded() {
        return mayHaveEnded;
    }

    boolean mayHaveClosed() {
        return mayHaveClosed;
    }

    Throwable switchFailure() {
        return switchFailure;
    }

    boolean hasReset() {
        return reset;
    }

    boolean closesSucceeded() {
        return closes.stream().allMatch(ChannelFuture::isSuccess);
    }

    boolean regionsReleased() {
        return regions.stream().allMatch(region -> region.refCnt() == 0);
    }

    /** How often progress is told depends on the buffers, but it never goes back, and its last value is an event. */
    private final class Progress implements ChannelProgressiveFutureListener {
        private final Write write;
        private long last;

        Progress(Write write) {
            this.write = write;
        }

        @Override
        public void operationProgressed(ChannelProgressiveFuture future, long progress, long total) {
            if (progress < last || progress > write.size()) {
                journal.fault("progress went from " + last + " to " + progress + " in " + write);
            }
            last = progress;
        }

        @Override
        public void operationComplete(ChannelProgressiveFuture future) {
            if (future.isSuccess() && !write.payload().changesCount()) {
                journal.add(new Event.Output("write#" + write.id() + " progressed to " + last));
            }
        }
    }
}
