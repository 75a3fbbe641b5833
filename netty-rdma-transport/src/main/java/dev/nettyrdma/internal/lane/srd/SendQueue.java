package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.Destinations;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.verbs.EfaQueuePair;
import dev.nettyrdma.internal.verbs.SendChain;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The send queue that a loop's endpoints share. Each entry has a small registered buffer of its own, so control
 * messages and acknowledgements never wait for the send pool, and some entries are reserved for them.
 *
 * <p>Entries that come back go first to control messages, then to {@link Waiter}s, then to the arbiter.
 */
final class SendQueue implements AutoCloseable {
    /** The size of an entry's own buffer. */
    static final int SMALL_BYTES = 64;

    private static final int RESERVE_DIVISOR = 8;
    private static final int SHARE_DIVISOR = 4;
    private static final int MAX_HEADER_SHARE = 4;

    /** What occupies an entry. Exactly one method is called for each time that it was posted. */
    interface Work {
        void onCompletion(int status, int vendorError);

        /** It was never posted, or its queue pair is gone. */
        void onLost(LaneException cause);
    }

    /** Something that waits for an entry outside the arbiter. */
    @FunctionalInterface
    interface Waiter {
        void onRoom();
    }

    private final Nic nic;
    private final EfaQueuePair queuePair;
    private final SendChain chain;
    private final int[] chained = new int[SendChain.CAPACITY];
    private final @Nullable Work[] works;
    private final int[] free;
    private final int reserve;
    /** One for each entry, and a last one to write in before an entry is taken. */
    private final long buffers;

    private final long buffersBytes;
    private final Registrar.Registration registration;
    private final ArrayDeque<Waiter> control = new ArrayDeque<>();
    private final ArrayDeque<Waiter> waiters = new ArrayDeque<>();
    private final Task serve = new Task(this::serve);
    private final Destinations destinations;
    private int freeCount;

    SendQueue(Nic nic, EfaQueuePair queuePair, int depth) throws IOException {
        this.nic = nic;
        this.queuePair = queuePair;
        chain = new SendChain(nic.device());
        works = new Work[depth];
        free = new int[depth];
        for (; freeCount < depth; freeCount++) {
            free[freeCount] = freeCount;
        }
        reserve = Math.max(2, depth / RESERVE_DIVISOR);
        destinations = new Destinations(nic, () -> free(false));
        buffersBytes = Pages.roundUp((depth + 1L) * SMALL_BYTES);
        buffers = Pages.map(buffersBytes);
        try {
            registration = nic.device().register(buffers, (long) depth * SMALL_BYTES, Registrar.LOCAL_READ);
        } catch (IOException e) {
            Pages.unmap(buffers, buffersBytes);
            throw e;
        }
    }

    /** Returns how many entries one endpoint may hold for data and transfers. */
    int share() {
        return Math.max(2, (works.length - reserve) / SHARE_DIVISOR);
    }

    /** Returns how many entries one endpoint may hold for frames without payload. */
    int headerShare() {
        return Math.clamp(reserve / SHARE_DIVISOR, 1, MAX_HEADER_SHARE);
    }

    boolean hasRoom(boolean mayUseReserve) {
        return free(mayUseReserve) > 0 && control.isEmpty();
    }

    int free(boolean withReserve) {
        return withReserve ? freeCount : freeCount - reserve;
    }

    Destinations destinations() {
        return destinations;
    }

    /** Returns {@link #SMALL_BYTES} to build a packet in, for the burst in progress. */
    long scratch() {
        return buffer(works.length);
    }

    /** Runs {@code sender}, which takes at most one entry, as soon as there is one: perhaps now. */
    void sendControl(Waiter sender) {
        control.add(sender);
        serveControl();
    }

    /** Calls {@code waiter} once, after entries have come back. */
    void await(Waiter waiter) {
        waiters.add(waiter);
    }

    /** Takes an entry for a packet in registered memory. {@link #flush} posts it. */
    void send(Work work, Peer peer, long packet, int length, int localKey) {
        begin(work, peer);
        chain.segment(packet, length, localKey);
    }

    /** Takes an entry and copies at most {@link #SMALL_BYTES} into its buffer, whose address it returns. */
    long sendSmall(Work work, Peer peer, long packet, int length) {
        long buffer = buffer(begin(work, peer));
        Mem.copy(packet, buffer, length);
        chain.segment(buffer, length, registration.localKey());
        return buffer;
    }

    /** Appends registered memory to the packet of the entry just taken. */
    void gather(long address, int length, int localKey) {
        chain.segment(address, length, localKey);
    }

    /** Takes an entry and posts a part of a transfer. */
    void transfer(Work work, Peer peer, Transfer transfer, long offset, int length) {
        int entry = take(work);
        SrdAddress to = peer.address();
        queuePair.beginRdma(~entry, transfer.write(), transfer.remoteAddress() + offset, transfer.remoteKey());
        int error = queuePair.finishRdma(
                transfer.localAddress() + offset, length, transfer.localKey(), peer.handle(), to.qpn(), to.qkey());
        if (error != 0) {
            lose(entry, SrdErrors.post(nic.name(), "ibv_wr_complete", error));
        }
        nic.activate();
    }

    void flush() {
        int count = chain.size();
        if (count == 0) {
            return;
        }
        int error = chain.post(queuePair.queuePair());
        if (error != 0) {
            LaneException cause = SrdErrors.post(nic.name(), "ibv_post_send", error);
            for (int i = chain.accepted(); i < count; i++) {
                lose(chained[i], cause);
            }
        }
        nic.activate();
    }

    /** Takes the completion of a work request whose id is negative. */
    void onCompletion(long id, int status, int vendorError) {
        giveBack((int) ~id).onCompletion(status, vendorError);
    }

    /** Hands out the entries that have come back. Not inside a burst. */
    void serve() {
        serveControl();
        for (int left = waiters.size(); left > 0 && freeCount > 0; left--) {
            waiters.remove().onRoom();
        }
        if (freeCount > reserve) {
            nic.arbiter().wake();
        }
    }

    /** The queue pair is destroyed, so the adapter is done with everything. */
    void loseAll(LaneException cause) {
        chain.clear();
        control.clear();
        waiters.clear();
        for (int entry = 0; entry < works.length; entry++) {
            if (works[entry] != null) {
                giveBack(entry).onLost(cause);
            }
        }
    }

    @Override
    public void close() {
        registration.deregister().thenRun(() -> Pages.unmap(buffers, buffersBytes));
    }

    private void serveControl() {
        while (freeCount > 0 && !control.isEmpty()) {
            control.remove().onRoom();
        }
        flush();
    }

    private int begin(Work work, Peer peer) {
        if (chain.isFull()) {
            flush();
        }
        int entry = take(work);
        chained[chain.size()] = entry;
        chain.add(~entry, SendChain.SEND, SendChain.SIGNALED);
        chain.destination(
                peer.handle().handle(), peer.address().qpn(), peer.address().qkey());
        return entry;
    }

    private int take(Work work) {
        int entry = free[--freeCount];
        works[entry] = work;
        return entry;
    }

    private void lose(int entry, LaneException cause) {
        nic.noteFailure();
        nic.loop().defer(serve);
        giveBack(entry).onLost(cause);
    }

    private Work giveBack(int entry) {
        Work work = Objects.requireNonNull(works[entry]);
        works[entry] = null;
        free[freeCount++] = entry;
        return work;
    }

    private long buffer(int entry) {
        return buffers + (long) entry * SMALL_BYTES;
    }
}
