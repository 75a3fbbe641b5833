package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.SlotPool;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.lane.nic.pending.Quota;
import dev.nettyrdma.internal.lane.nic.pending.SendGate;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.FrameSink;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.SendChain;
import io.netty.channel.Channel;
import io.netty.util.ReferenceCounted;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** The sending half of a link: it turns claims and transfers into work requests, within the link's shares. */
final class RcSender implements FrameSink {
    /** A transfer is cut this small so that other connections get their turns. */
    private static final int MAX_TRANSFER_PIECE_BYTES = 1 << 20;

    private enum State {
        WAITING,
        SENDING,
        STOPPED
    }

    private final Nic nic;
    private final SendPath path;
    private final SendQueue queue;
    private final SentFrames frames;
    private final SlotPool pool;
    private final Channel channel;
    private final PendingHandler pending;
    private final SendGate gate;
    private final Runnable onWritable;
    private final Task retryHeader = new Task(this::retryHeader);
    private final int inlineThreshold;
    /** Those with a request posted, oldest first. */
    private final ArrayDeque<RunningTransfer> transfers = new ArrayDeque<>(0);

    private State state = State.WAITING;
    private int maxPayloadBytes;
    private int inlineBytes;
    private int pieceBytes;
    private boolean claimedHeader;
    private boolean headerRefused;
    private @Nullable LaneException stopCause;

    RcSender(LinkOwner owner, RcDriver driver, SendQueue queue, Channel channel, Runnable onWritable) {
        this.queue = queue;
        this.channel = channel;
        this.onWritable = onWritable;
        nic = driver.nic();
        path = driver.sendPath();
        pool = nic.sendSlots().pool();
        frames = new SentFrames(owner, nic.sendSlots(), queue);
        pending = new PendingHandler(nic.arbiter(), nic.counters());
        channel.pipeline().addLast(pending);
        gate = new SendGate(channel, pending, this::notifyWritable);
        inlineThreshold = owner.settings().get(NicSettings.INLINE_THRESHOLD);
    }

    /** The queue pair is ready to send. */
    void start(int peerSlotBytes, int maxInlineBytes, long maxMessageBytes) {
        maxPayloadBytes =
                (int) Math.min(Math.min(peerSlotBytes, pool.slotBytes()), maxMessageBytes) - Frame.HEADER_BYTES;
        inlineBytes = Math.min(inlineThreshold, maxInlineBytes - Frame.HEADER_BYTES);
        pieceBytes = (int) Math.min(MAX_TRANSFER_PIECE_BYTES, maxMessageBytes);
        state = State.SENDING;
        resume();
    }

    /** Posts nothing more. Frames that were committed stay held. {@code cause} is null for a plain close. */
    void stop(@Nullable LaneException cause) {
        if (state != State.STOPPED) {
            state = State.STOPPED;
            stopCause = cause;
            queue.forgetUnposted();
        }
    }

    void unpark() {
        pending.unpark();
    }

    void keepAll() {
        frames.keepAll();
    }

    /** The queue pair is gone, so the adapter touches nothing any more. */
    void onDestroyed() {
        frames.releaseAll();
        queue.onDestroyed();
        while (!transfers.isEmpty()) {
            transfers.remove().transfer.completion().onComplete(whyStopped());
        }
    }

    @Override
    public long claim() {
        if (state == State.STOPPED) {
            return 0;
        }
        if (!gate.admit()) {
            return 0;
        }
        Result lack = reserveRequest();
        if (lack != null) {
            return gate.refuse(lack);
        }
        if (!frames.makeRoom()) {
            return gate.refuse(stall(Counter.BUFFER_STALLS, Result.PARK));
        }
        int slot = path.claimSlot();
        if (slot == SlotPool.NONE) {
            return gate.refuse(stall(Counter.BUFFER_STALLS, Result.STOP));
        }
        claimedHeader = false;
        return pool.address(slot);
    }

    @Override
    public int claimedPayloadBytes() {
        return maxPayloadBytes;
    }

    @Override
    public long claimHeader() {
        if (state == State.SENDING) {
            queue.begin();
        }
        boolean room = queue.process().hasRoom(path.roomForHeaders());
        if (state == State.SENDING && queue.isWithinShare(SendQueue.HEADER_RESERVE) && room) {
            claimedHeader = true;
            return path.header();
        }
        queue.awaitCompletion();
        if (!headerRefused && !room) {
            path.awaitRoomForHeader(retryHeader);
        }
        headerRefused = true;
        return 0;
    }

    @Override
    public void commit(int payloadBytes) {
        if (claimedHeader) {
            long header = path.header();
            queue.add(SendChain.SEND, SendChain.INLINE).segment(header, Frame.HEADER_BYTES, 0);
            return;
        }
        int slot = path.commitSlot();
        long frame = pool.address(slot);
        boolean inline = payloadBytes <= inlineBytes;
        queue.add(SendChain.SEND, inline ? SendChain.INLINE : 0)
                .segment(frame, Frame.HEADER_BYTES + payloadBytes, pool.key(slot));
        frames.add(slot, frame + Frame.HEADER_BYTES, payloadBytes, inline);
        if (inline) {
            nic.counters().increment(Counter.INLINE_SENDS);
        }
        gate.onCommit();
    }

    void commitByReference(long address, int length, int localKey, ReferenceCounted pin, ReferenceCounted buffer) {
        int slot = path.commitSlot();
        SendChain chain = queue.add(SendChain.SEND, 0);
        chain.segment(pool.address(slot), Frame.HEADER_BYTES, pool.key(slot));
        chain.segment(address, length, localKey);
        frames.add(slot, address, length, false);
        frames.pin(pin, buffer);
        gate.onCommit();
    }

    @Override
    public void flush() {
        if (state == State.SENDING) {
            queue.post();
            frames.onAdapterProgress();
        }
    }

    void transfer(Transfer transfer) {
        if (state == State.STOPPED) {
            transfer.completion().onComplete(whyStopped());
        } else {
            channel.write(new RunningTransfer(transfer), channel.voidPromise());
        }
    }

    void onPeerReceived(long position) {
        if (frames.onPeerReceived(position)) {
            pending.unpark();
        }
    }

    void onSent(long id) {
        if (!queue.onCompleted(id)) {
            nic.counters().increment(Counter.STRAY_PACKETS);
            return;
        }
        frames.onAdapterProgress();
        while (!transfers.isEmpty() && transfers.element().isComplete()) {
            Transfer transfer = transfers.remove().transfer;
            nic.counters().add(Counter.RDMA_BYTES, transfer.length());
            transfer.completion().onComplete(null);
        }
        resume();
    }

    private LaneException whyStopped() {
        return stopCause != null
                ? stopCause
                : new LaneException(Reason.OTHER, "the RC link on " + nic.name() + " was closed");
    }

    private void resume() {
        pending.unpark();
        if (headerRefused) {
            nic.loop().defer(retryHeader);
        }
    }

    private void retryHeader() {
        if (headerRefused) {
            headerRefused = false;
            notifyWritable();
        }
    }

    private void notifyWritable() {
        if (state == State.SENDING) {
            onWritable.run();
        }
    }

    /** Makes room for one more request, or says whose lack prevents it. */
    private @Nullable Result reserveRequest() {
        if (state == State.SENDING) {
            queue.begin();
        }
        if (state != State.SENDING) {
            return Result.PARK;
        }
        if (!queue.isWithinShare(0)) {
            return stall(Counter.SEND_SLOT_STALLS, Result.PARK);
        }
        if (!path.hasRoomForData()) {
            return stall(Counter.SEND_SLOT_STALLS, Result.STOP);
        }
        return queue.process().admit() ? null : stall(Counter.SEND_SLOT_STALLS, Result.PARK);
    }

    private Result stall(Counter counter, Result result) {
        nic.counters().increment(counter);
        queue.awaitCompletion();
        return result;
    }

    /** An RDMA READ or WRITE, posted piece by piece. */
    private final class RunningTransfer implements PendingOperation {
        final Transfer transfer;
        private long postedBytes;
        private boolean started;
        /** The number of the last piece's request, once the adapter has taken it. */
        private long lastRequest = Long.MAX_VALUE;

        RunningTransfer(Transfer transfer) {
            this.transfer = transfer;
        }

        boolean isComplete() {
            return lastRequest <= queue.completed();
        }

        @Override
        public Result dispatch(Quota quota) {
            Result lack = reserveRequest();
            if (lack != null) {
                return lack;
            }
            if (!started) {
                started = true;
                transfers.add(this);
            }
            int length = (int) Math.min(pieceBytes, transfer.length() - postedBytes);
            SendChain chain =
                    queue.add(transfer.write() ? SendChain.RDMA_WRITE : SendChain.RDMA_READ, SendChain.SIGNALED);
            chain.segment(transfer.localAddress() + postedBytes, length, transfer.localKey());
            chain.remoteMemory(transfer.remoteAddress() + postedBytes, transfer.remoteKey());
            queue.post();
            quota.spend();
            postedBytes += length;
            if (state != State.SENDING || postedBytes < transfer.length()) {
                return Result.AGAIN;
            }
            lastRequest = queue.posted();
            return Result.DONE;
        }

        @Override
        public void onAbandoned(Throwable cause) {
            // One that has started hears when the queue pair is gone.
            if (!started) {
                transfer.completion().onComplete(whyStopped());
            }
        }
    }
}
