package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.FileTarget;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stream.SendBuffer.Mode;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.FileRegion;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a connection. It takes the channel's flushed writes, completes their promises and ends the
 * stream. Every write goes the same way down: {@link WriteQueue}, this class, {@link DataWriter}, {@link Sender}, link.
 *
 * <p>Bytes move in <em>bursts</em>, during which a frame is open on the lane and no user code may run. Promises and
 * file regions are user code, so {@link #write} runs them between bursts.
 */
public final class Outbound {
    /** After many flushes in one turn, later ones wait for the end of the turn or until this much has gathered. */
    private static final int COALESCE_BYTES = 16 * 1024;

    /** Listeners that keep writing must not starve the loop. */
    private static final int MAX_ROUNDS = 16;
    /** The same for a close, which has no later turn to go on in. */
    private static final int MAX_CLOSING_ROUNDS = 4096;

    /** A loop that has not looked at its sockets for this long may have missed a reset. */
    private static final long STALE_NS = 10_000_000;

    private enum State {
        OPEN,
        /** The output is closing: the last writes are being taken, into the send buffer if need be. */
        FINISHING,
        /** A write failed. No more are taken, and the channel is about to close or shut its output down. */
        FAILED,
        /** No more writes are taken. The end mark follows when the send buffer is empty. */
        ENDING,
        ENDED,
        /** The peer is gone, so nothing more is sent. */
        STOPPED
    }

    /** How far the JVM is with its exit, which can come in any {@link State}. */
    private enum Exit {
        NONE,
        DRAINING,
        /** The peer has had all that was written before the exit began. */
        DRAINED
    }

    private final StreamContext context;
    private final Runnable pollSocket;
    private final Consumer<Control> control;
    private final Sender sender;
    private final SendBuffer sendBuffer;
    private final RendezvousSender rendezvous;
    private final DataWriter writer;
    private final TakenWrites taken = new TakenWrites();
    private final WriteQueue.Visitor taker = this::take;
    private final Timer stallTimer = new Timer(this::onStalled);
    private State state = State.OPEN;

    private @Nullable WriteQueue queue;
    /** Why a write could not be taken. It is reported once the writes before it have completed. */
    private @Nullable Throwable failure;
    /** Set while a file region's {@code transferTo} runs. */
    private @Nullable RegionTarget regionTarget;

    private boolean writing;
    private boolean stalled;
    private boolean operationsFirst;
    private long flushedTurn = -1;

    private long endPosition;
    private long requestedOffset;
    private long ackRequestedOffset;
    private long exitOffset = -1;
    private Exit exit = Exit.NONE;

    // One pass of the taker over the queue.
    private int toSkip;
    private Mode passMode = Mode.NORMAL;

    /**
     * Makes the sending half.
     *
     * @param pollSocket looks at the socket, and calls {@link #stop} if that has ended
     * @param control sends a control message
     */
    public Outbound(
            StreamContext context, Sender sender, BufferBudget budget, Runnable pollSocket, Consumer<Control> control) {
        this.context = context;
        this.pollSocket = pollSocket;
        this.control = control;
        this.sender = sender;
        sendBuffer = new SendBuffer(context, sender, budget);
        rendezvous = new RendezvousSender(context, sender);
        writer = new DataWriter(sender, rendezvous, sendBuffer);
    }

    public void attach(@Nullable WriteQueue writes) {
        queue = writes;
        stallTimer.cancel();
    }

    public void configure(Settings settings) {
        sender.resendLimitBytes(settings.get(ConnectionSettings.SEND_BUFFER));
        sendBuffer.configure(settings);
        int rendezvousBytes = settings.get(ConnectionSettings.RENDEZVOUS_THRESHOLD);
        writer.thresholds(settings.get(ConnectionSettings.ZERO_COPY_THRESHOLD), rendezvousBytes);
        rendezvous.threshold(rendezvousBytes);
    }

    public boolean mayUseZeroCopy(int bytes) {
        return writer.zeroCopyAccess(bytes) != null;
    }

    public void onPulled(long bytes, boolean declined) throws ProtocolException {
        writer.onPulled(bytes, declined);
    }

    /** Sends what the application has just flushed: at once, unless the loop has had many flushes in this turn. */
    public void flush() {
        if (queue == null || writing) {
            return;
        }
        Loop loop = context.loop();
        boolean mayWait = loop.countFlush() && flushedTurn == loop.turn() && state == State.OPEN && exit == Exit.NONE;
        flushedTurn = loop.turn();
        if (!mayWait || !queue.isBelow(COALESCE_BYTES - sendBuffer.bytes())) {
            write();
            return;
        }
        context.wake();
        // Only void-promise writes are buffered here: completing a real promise would claim that the bytes were sent.
        ByteBuf bytes = queue.singleVoidWrite();
        if (bytes != null && sender.credit() > COALESCE_BYTES && canTake()) {
            try {
                if (writer.write(bytes, Mode.GATHERING)) {
                    writer.endWrite();
                    queue.remove();
                }
            } catch (RuntimeException | Error e) {
                failure = e;
            }
        }
    }

    /** Sends what the lane takes, and completes the promises that are due. It runs user code. */
    public void write() {
        if (!writing) {
            write(MAX_ROUNDS);
        }
    }

    private void write(int maxRounds) {
        boolean wasWriting = writing;
        writing = true;
        try {
            for (int round = 1; writeRound(); round++) {
                if (round == maxRounds) {
                    context.wake();
                    break;
                }
            }
        } finally {
            writing = wasWriting;
        }
        if ((failure != null || state == State.FINISHING) && isTaking() && !isAwaitingPeer()) {
            stopTaking();
        }

        if (!canTake()) {
            stallTimer.cancel();
        } else if (sender.awaitsPeer() && !stalled && !stallTimer.isScheduled()) {
            context.loop().schedule(stallTimer, SendBuffer.STALL_NS);
        }
    }

    /** Returns whether another round may get further. */
    private boolean writeRound() {
        if (canTake()) {
            checkForReset();
        }
        transmit();
        if (exit == Exit.DRAINING && isDelivered()) {
            exit = Exit.DRAINED;
        }
        boolean completed = complete();
        if (!canTake()) {
            return false;
        }
        return (taken.size() == 0 && queue != null && queue.current() instanceof FileRegion region)
                ? transferRegion(queue, region)
                : completed;
    }

    /** On a socket, a write fails if a reset came before it, even if the loop has been too busy to notice. */
    private void checkForReset() {
        if (context.loop().nanoTime() - context.coarseNs() > STALE_NS) {
            pollSocket.run();
        }
    }

    /** Sends one burst. It runs no user code, so a poll may call it. */
    public void transmit() {
        transmit(mode());
        if (exit != Exit.NONE) {
            confirmForExit();
        }
    }

    private void transmit(Mode mode) {
        boolean hasWork = canTake() || sendBuffer.bytes() > 0 || sender.hasUnsent() || state == State.ENDING;
        if (!hasWork || isStopped()) {
            return;
        }
        try {
            writer.beginBurst();
            takeWrites(mode);
            if (state == State.ENDING && sendBuffer.bytes() == 0) {
                sender.op(Op.END, sender.offset(), 0, 0, 0);
                endPosition = sender.position();
                sender.wantAck(endPosition);
                state = State.ENDED;
            }
            writer.endBurst();
        } catch (RuntimeException | Error e) {
            context.fault(new IOException("could not send a frame: " + e, e));
        }
    }

    /** Sends a burst of operations, such as those of one-sided transfers, beside the stream. */
    public void transmitOperations(Runnable operations) {
        if (isStopped()) {
            return;
        }
        // The two take turns to go first, or one could fill the lane every time.
        operationsFirst = !operationsFirst;
        if (!operationsFirst) {
            transmit();
        }
        try {
            sender.begin();
            operations.run();
            sender.end();
        } catch (RuntimeException | Error e) {
            context.fault(new IOException("could not send a frame: " + e, e));
        }
    }

    private Mode mode() {
        return state == State.FINISHING || exit != Exit.NONE ? Mode.CLOSING : stalled ? Mode.STALLED : Mode.NORMAL;
    }

    private void onStalled() {
        stalled = true;
        try {
            write();
        } finally {
            stalled = false;
        }
    }

    private boolean isTaking() {
        return state == State.OPEN || state == State.FINISHING;
    }

    private boolean canTake() {
        return queue != null
                && queue.size() > taken.size()
                && isTaking()
                && failure == null
                && regionTarget == null
                && !rendezvous.isPending()
                // Or a writer that never stops would keep the earlier writes from ever being all delivered.
                && (exit == Exit.NONE || taken.size() == 0);
    }

    private void takeWrites(Mode mode) {
        if (queue != null && canTake()) {
            toSkip = taken.size();
            passMode = mode;
            try {
                queue.forEach(taker);
            } catch (Throwable e) {
                failure = e;
            }
        }
    }

    private boolean take(Object message) {
        // Netty replaces a cancelled write with the shared EMPTY_BUFFER. Writes are matched by identity, so skip it.
        if (message == Unpooled.EMPTY_BUFFER || toSkip-- > 0) {
            return true;
        }
        if (!(message instanceof ByteBuf bytes) || !writer.write(bytes, passMode)) {
            return false;
        }
        addTaken(message, writer.doneBytes());
        return true;
    }

    private void addTaken(Object message, long bytes) {
        taken.add(message, bytes, writer.endWrite());
    }

    /** Whether the oldest write, which has been taken, may succeed. */
    private boolean isDue() {
        if (exit != Exit.NONE) {
            // The process may end at any moment.
            return isDelivered();
        }
        // A region's last bytes may be in the send buffer only because the lane is busy. They count once it takes them.
        boolean gathered =
                !sendBuffer.isEmpty() && !sender.awaitsPeer() && sender.isLaneMoving() && state == State.OPEN;
        return !gathered && taken.firstPosition() <= sender.acked();
    }

    /** Reports progress and completes the writes that are due, and returns whether there were any. */
    private boolean complete() {
        boolean any = false;
        // Listeners may write, flush or close, so each step looks at the queue afresh.
        for (Object message;
                queue != null && (isTaking() || state == State.STOPPED) && (message = queue.current()) != null; ) {
            if (taken.isFirst(message)) {
                if (!isDue()) {
                    break;
                }
                if (queue.progressTo(taken.firstBytes())) {
                    continue;
                }
                taken.removeFirst();
            } else if (message != Unpooled.EMPTY_BUFFER) {
                if (message instanceof ByteBuf && queue.progressTo(writer.doneBytes())) {
                    continue;
                }
                break;
            }
            any = true;
            queue.remove();
        }
        return any;
    }

    /**
     * Gives the oldest write, a file region, one turn, and returns whether it moved. The region is asked what epoll
     * asks it, in the same order, because its answers may change from call to call.
     */
    private boolean transferRegion(WriteQueue from, FileRegion region) {
        RegionTarget target = new RegionTarget();
        try {
            if (region.transferred() < region.count()) {
                long count;
                regionTarget = target;
                try {
                    count = WriteQueue.transfer(region, target);
                } finally {
                    regionTarget = null;
                    transmit();
                }
                if (count > 0 && canTake()) {
                    from.progressTo(from.progress() + count);
                }
                if (!canTake() || from.current() != region || taken.size() > 0) {
                    return false;
                }
                if (count <= 0 || region.transferred() < region.count()) {
                    // If there was room, no event will say when the region has more. Ask again in the next turn.
                    if (count <= 0 && !target.wasFull) {
                        context.wake();
                    }
                    return count > 0;
                }
            }
        } catch (Throwable e) {
            failure = e;
            return false;
        }
        addTaken(region, 0);
        return true;
    }

    /** See {@link ByteStream#finishWrites}. The stream ends after the writes that it takes. */
    public void finish() {
        if (state == State.FAILED) {
            beginEnd();
        } else if (state == State.OPEN) {
            state = State.FINISHING;
            // The peer may not be reading, so it must not hold the end up with a rendezvous.
            rendezvous.cancel();
            write(MAX_CLOSING_ROUNDS + (queue == null ? 0 : 2 * queue.size()));
        }
    }

    private void stopTaking() {
        if (state == State.FINISHING) {
            beginEnd();
        } else {
            state = State.FAILED;
        }
        StreamListener listener = context.listener();
        if (failure != null && listener != null) {
            listener.onWriteFailed(failure);
        }
    }

    private void beginEnd() {
        state = State.ENDING;
        transmit();
        requestCredit();
    }

    private void requestCredit() {
        if (sendBuffer.bytes() > sender.credit() && requestedOffset != takenOffset()) {
            requestedOffset = takenOffset();
            control.accept(new Control.CreditRequest(requestedOffset));
        }
    }

    public boolean hasWrites() {
        return queue != null && !queue.isEmpty();
    }

    /** Whether a promise waits for the peer. */
    public boolean isAwaitingPeer() {
        return taken.size() > 0 || rendezvous.isPending();
    }

    /** Whether the output has ended, or is sending its last bytes. */
    public boolean takesNoMoreWrites() {
        return state == State.ENDING || state == State.ENDED;
    }

    /** Whether no queued write can succeed any more. */
    public boolean completesNoMoreWrites() {
        return takesNoMoreWrites() || (state == State.STOPPED && !isAwaitingPeer());
    }

    public boolean isStopped() {
        return state == State.STOPPED || context.fault() != null;
    }

    public boolean isEndAcknowledged() {
        return state == State.ENDED && sender.acked() >= endPosition;
    }

    /** Whether the stream consists of its end mark alone. */
    public boolean hasNoPayload() {
        return takenOffset() == 0 && !hasWrites();
    }

    /** Returns a number that grows as the peer acknowledges bytes, or grants credit that is needed. */
    public long peerProgress() {
        return sender.acked() + sender.offset() + Math.min(sender.credit(), sendBuffer.bytes());
    }

    public long takenOffset() {
        return sender.offset() + sendBuffer.bytes();
    }

    /** Returns how many bytes were taken that the peer has not confirmed. */
    public long unconfirmedBytes() {
        return sender.position() - sender.acked() + sendBuffer.bytes();
    }

    /**
     * The JVM is exiting: takes the flushed writes as a close would. From now on, success means that the peer has them.
     */
    public void beginExit() {
        transmit(Mode.CLOSING);
        exit = Exit.DRAINING;
        confirmForExit();
    }

    /** Asks the peer to take and acknowledge all bytes so far, and tells it that an end after them is a clean one. */
    private void confirmForExit() {
        if (isStopped() || !isTaking()) {
            return;
        }
        requestCredit();
        if (sendBuffer.isEmpty() && !isDelivered() && ackRequestedOffset != sender.offset()) {
            ackRequestedOffset = sender.offset();
            // Only a new frame can carry the request. With no rendezvous to cancel, this operation does nothing.
            sender.op(Op.PULL_CANCEL, 0, 0, 0, 0);
            sender.wantAck(sender.position());
            context.wake();
        }
        if (queue != null && queue.size() == taken.size() && exitOffset != takenOffset()) {
            exitOffset = takenOffset();
            control.accept(new Control.Exiting(exitOffset));
        }
    }

    /** Whether the JVM may end now without losing a byte that was reported as written. */
    public boolean isSafeToExit() {
        return (exit == Exit.DRAINED && !takesNoMoreWrites()) || state == State.STOPPED || isDelivered();
    }

    /** Whether all that has been taken, and the end mark if there is one, would survive this process. */
    public boolean isDelivered() {
        if (state == State.STOPPED) {
            return false;
        }
        boolean acknowledged = takesNoMoreWrites() ? isEndAcknowledged() : sender.isDataAcknowledged();
        return sendBuffer.isEmpty() && (acknowledged || sender.isAllInSharedMemory());
    }

    /** Sends nothing more. Writes that the peer still acknowledges can succeed. */
    public void stop() {
        state = State.STOPPED;
        stallTimer.cancel();
        if (sendBuffer.bytes() > 0) {
            // Their last bytes will never leave.
            taken.clear();
        }
    }

    public void release() {
        stop();
        rendezvous.abandon();
        writer.release();
        sender.clear();
    }

    /** What a file region writes to. Like a non-blocking socket, it may take only a part. */
    private final class RegionTarget implements FileTarget {
        boolean wasFull;

        @Override
        public long transferFrom(FileChannel file, long position, long count) throws IOException {
            if (!isOpen()) {
                throw new ClosedChannelException();
            }
            long wanted = Math.min(count, file.size() - position);
            writer.beginBurst();
            try {
                long taken = writer.write(file, position, wanted, mode());
                wasFull = taken < wanted;
                return taken;
            } finally {
                writer.endBurst();
            }
        }

        @Override
        public int write(ByteBuffer source) throws IOException {
            if (!isOpen()) {
                throw new ClosedChannelException();
            }
            int start = source.position();
            // Regions write in small pieces, which are gathered to make full frames.
            if (source.remaining() <= sendBuffer.room(Mode.GATHERING, 0)) {
                writer.write(source, Mode.GATHERING);
            }
            if (source.hasRemaining()) {
                writer.beginBurst();
                try {
                    writer.write(source, mode());
                } finally {
                    writer.endBurst();
                }
            }
            wasFull = source.hasRemaining();
            return source.position() - start;
        }

        @Override
        public boolean isOpen() {
            return regionTarget == this && isTaking();
        }

        @Override
        public void close() {}
    }
}
