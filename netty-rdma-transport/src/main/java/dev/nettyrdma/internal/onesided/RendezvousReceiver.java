package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCountUtil;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a rendezvous: it reads offered stream bytes, in chunks, as far as the window allows. It may
 * stop at any point, for any reason, by saying how far it got; the sender then sends the rest as data.
 */
final class RendezvousReceiver {
    private static final int CHUNK_BYTES = 256 * 1024;
    /** For each rail. */
    private static final int MAX_CHUNKS = 4;

    private final StreamContext context;
    private final Sender sender;
    private final Inbound inbound;
    private final ArrayDeque<Chunk> chunks = new ArrayDeque<>(MAX_CHUNKS);
    private boolean pulling;
    private int generation;
    private long address;
    private Map<Integer, Integer> keys = Map.of();
    /** The next chunk's buffer, while its memory is being registered. */
    private @Nullable ByteBuf spare;

    private long offeredBytes;
    private long askedBytes;
    private long fetchedBytes;

    RendezvousReceiver(StreamContext context, Sender sender, Inbound inbound) {
        this.context = context;
        this.sender = sender;
        this.inbound = inbound;
    }

    void onOffer(long linkGeneration, long remoteAddress, Map<Integer, Integer> remoteKeys, long length)
            throws ProtocolException {
        if (pulling || length <= 0 || length > Integer.MAX_VALUE) {
            throw new ProtocolException("an offer of " + length + " bytes is out of place or out of range");
        }
        pulling = true;
        generation = (int) linkGeneration;
        address = remoteAddress;
        keys = remoteKeys;
        offeredBytes = length;
        askedBytes = 0;
        fetchedBytes = 0;
    }

    /** Starts what reads it can. Not inside a poll or a burst. */
    void advance() {
        // An offer can overtake the commit of the link that it came on.
        if (!pulling || generation - context.generation() > 0) {
            return;
        }
        StreamAccess direct = generation == context.generation() ? context.direct() : null;
        if (direct == null || !direct.canRead() || inbound.isDiscarding()) {
            stop(generation == context.generation() && direct != null);
            return;
        }
        if (!sender.hasLink()) {
            // Every rail is late, and the stream is on its socket.
            stop(false);
        }
        while (pulling && chunks.size() < MAX_CHUNKS * keys.size()) {
            long room = inbound.credit() - (askedBytes - fetchedBytes);
            long wanted = Math.min(offeredBytes - askedBytes, CHUNK_BYTES);
            // A short read is worth it only if nothing else is under way.
            if (wanted == 0 || room <= 0 || (room < wanted && !chunks.isEmpty())) {
                return;
            }
            if (!read(direct, (int) Math.min(wanted, room))) {
                if (chunks.isEmpty() && spare == null) {
                    stop(false);
                }
                return;
            }
        }
    }

    private boolean read(StreamAccess direct, int wantedBytes) {
        ByteBuf buffer = spare != null
                ? spare
                : context.loop()
                        .local(RendezvousPool.class, RendezvousPool::new)
                        .allocate(direct, wantedBytes);
        long local = Buffers.address(buffer);
        spare = direct.prepare(local) ? null : buffer;
        if (spare != null) {
            return false;
        }
        Pin pin = direct.pin(local, wantedBytes);
        if (pin == null) {
            buffer.release();
            return false;
        }
        int length = (int) Math.min(Math.min(wantedBytes, buffer.capacity()), pin.end() - local);
        Chunk chunk = new Chunk(buffer.writerIndex(length), pin);
        chunks.add(chunk);
        long remote = address + askedBytes;
        askedBytes += length;
        direct.start(new StreamAccess.Transfer(false, local, pin, remote, keys, length, chunk));
        return true;
    }

    /** Chunks may complete in any order, but join the stream in theirs. */
    private void deliver() throws ProtocolException {
        while (!chunks.isEmpty() && chunks.getFirst().state == ChunkState.READ) {
            ByteBuf buffer = chunks.remove().buffer;
            int length = buffer.readableBytes();
            fetchedBytes += length;
            if (inbound.takesWholeBuffer(length)) {
                inbound.append(buffer);
            } else {
                try {
                    inbound.append(Buffers.address(buffer), length);
                } finally {
                    buffer.release();
                }
            }
        }
        if (fetchedBytes == offeredBytes) {
            stop(false);
        }
    }

    /** Ends the rendezvous, if there is one, with the bytes that have joined the stream. */
    void stop(boolean declineMore) {
        if (!pulling) {
            return;
        }
        pulling = false;
        ReferenceCountUtil.release(spare);
        spare = null;
        for (Chunk chunk = chunks.poll(); chunk != null; chunk = chunks.poll()) {
            chunk.abandon();
        }
        sender.op(Op.PULLED, fetchedBytes, declineMore ? 1 : 0, 0, 0);
    }

    void onLinkChange() {
        if (!chunks.isEmpty()) {
            stop(false);
        }
    }

    private enum ChunkState {
        READING,
        READ,
        ABANDONED
    }

    private final class Chunk implements DirectAccess.Completion {
        final ByteBuf buffer;
        final Pin pin;
        ChunkState state = ChunkState.READING;

        Chunk(ByteBuf buffer, Pin pin) {
            this.buffer = buffer;
            this.pin = pin;
        }

        void abandon() {
            if (state == ChunkState.READ) {
                buffer.release();
            }
            state = ChunkState.ABANDONED;
        }

        @Override
        public void onComplete(@Nullable LaneException failure) {
            pin.release();
            if (state == ChunkState.ABANDONED) {
                buffer.release();
                return;
            }
            state = ChunkState.READ;
            try {
                if (failure == null) {
                    deliver();
                } else {
                    // The next offer may suit the rails that there are by then.
                    stop(failure.reason() != LaneException.Reason.MOVED
                            && failure.reason() != LaneException.Reason.SETUP);
                }
            } catch (ProtocolException e) {
                context.fault(e);
            } catch (OutOfMemoryError e) {
                context.fault(new IOException("no memory is left for bytes that were read from the peer", e));
            }
            context.wake();
        }
    }
}
