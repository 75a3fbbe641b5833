package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.PinnedPages;
import dev.nettyrdma.internal.lane.nic.SendCapacity;
import dev.nettyrdma.internal.lane.nic.TransferOperation;
import dev.nettyrdma.internal.lane.nic.WorkRequestOwner;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.verbs.EfaQueuePair;
import dev.nettyrdma.internal.verbs.SendChain;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import java.io.IOException;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The send queue that a loop's endpoints share. Each entry has a small registered buffer of its own, so control
 * messages and acknowledgements never wait for a send slot. Callers check the {@link SendCapacity} first.
 */
final class SendQueue implements AutoCloseable {
    private static final int BUFFER_BYTES = 64;
    private static final int SHARE_DIVISOR = 4;
    private static final int MAX_HEADER_SHARE = 4;

    private final SrdNic nic;
    private final EfaQueuePair queuePair;
    private final SendChain chain;
    /** The entry of each request in the chain. */
    private final int[] chained = new int[SendChain.CAPACITY];
    // By entry. A request's id is its entry's number, inverted.
    private final @Nullable WorkRequestOwner[] works;
    private final @Nullable SendWindow[] senders;

    private final int[] free;
    private final PinnedPages buffers;
    private int freeCount;

    SendQueue(SrdNic nic, EfaQueuePair queuePair, int depth) throws IOException {
        this.nic = nic;
        this.queuePair = queuePair;
        chain = nic.sendChain;
        works = new WorkRequestOwner[depth];
        senders = new SendWindow[depth];
        free = IntStream.range(0, depth).toArray();
        freeCount = depth;
        buffers = PinnedPages.map(nic.device, (long) depth * BUFFER_BYTES, Registrar.LOCAL_READ);
    }

    /** Returns how many entries one endpoint may hold for data and transfers. */
    int share() {
        return Math.max(2, nic.capacity.forData() / SHARE_DIVISOR);
    }

    /** Returns how many entries one endpoint may hold for frames without payload. */
    int headerShare() {
        return Math.clamp(nic.capacity.forHeaders() / SHARE_DIVISOR, 1, MAX_HEADER_SHARE);
    }

    /** Takes an entry for a packet in registered memory. {@link #flush} posts it. */
    void send(SendWindow sender, WorkRequestOwner work, long packet, int length, int localKey) {
        begin(sender, work);
        chain.segment(packet, length, localKey);
    }

    /** Like {@link #send}, but copies a short packet into the entry's own buffer, whose address it returns. */
    long sendCopy(SendWindow sender, WorkRequestOwner work, long packet, int length) {
        long buffer = buffers.address() + (long) begin(sender, work) * BUFFER_BYTES;
        Mem.copy(packet, buffer, length);
        chain.segment(buffer, length, buffers.registration().localKey());
        return buffer;
    }

    /** Takes an entry and posts a transfer. */
    void transfer(SendWindow sender, TransferOperation operation) {
        int entry = take(sender, operation);
        Transfer transfer = operation.transfer;
        SrdLink.Peer to = sender.peer();
        queuePair.beginRdma(~entry, transfer.write(), transfer.remoteAddress(), transfer.remoteKey());
        int error = queuePair.finishRdma(
                transfer.localAddress(),
                transfer.length(),
                transfer.localKey(),
                to.handle(),
                to.address().qpn(),
                to.address().qkey());
        if (error != 0) {
            nic.noteFailure();
            drop(entry, nic.callFailed("ibv_wr_complete", error));
        }
        nic.activate();
    }

    void flush() {
        int count = chain.size();
        if (count == 0) {
            return;
        }
        int error = chain.post(queuePair);
        for (int i = chain.accepted(); i < count && error != 0; i++) {
            nic.noteFailure();
            drop(chained[i], nic.callFailed("ibv_post_send", error));
        }
        nic.activate();
    }

    void onCompletion(long completion) {
        int entry = (int) ~WorkCompletion.id(completion);
        SendWindow sender = Objects.requireNonNull(senders[entry]);
        sender.onCompletion(giveBack(entry), WorkCompletion.status(completion), WorkCompletion.vendorError(completion));
    }

    /** The queue pair is gone, so the adapter is done with everything. Every link has stopped. */
    void onDestroyed() {
        chain.clear();
        for (int entry = 0; entry < works.length; entry++) {
            if (works[entry] != null) {
                drop(
                        entry,
                        Objects.requireNonNullElseGet(
                                nic.failure(),
                                () -> new LaneException(Reason.OTHER, nic.name() + ": the queue pair was closed")));
            }
        }
    }

    @Override
    public void close() {
        buffers.release();
    }

    private int begin(SendWindow sender, WorkRequestOwner work) {
        if (chain.isFull()) {
            flush();
        }
        int entry = take(sender, work);
        SrdLink.Peer to = sender.peer();
        chained[chain.size()] = entry;
        chain.add(~entry, SendChain.SEND, SendChain.SIGNALED);
        chain.destination(to.handle(), to.address().qpn(), to.address().qkey());
        return entry;
    }

    private int take(SendWindow sender, WorkRequestOwner work) {
        int entry = free[--freeCount];
        senders[entry] = sender;
        works[entry] = work;
        return entry;
    }

    private void drop(int entry, LaneException cause) {
        Objects.requireNonNull(senders[entry]).onDropped(giveBack(entry), cause);
    }

    private WorkRequestOwner giveBack(int entry) {
        WorkRequestOwner work = Objects.requireNonNull(works[entry]);
        senders[entry] = null;
        works[entry] = null;
        free[freeCount++] = entry;
        return work;
    }
}
