package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.FileRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;
import org.jspecify.annotations.Nullable;

/**
 * Feeds a channel's flushed writes to the {@link Sender}. Taking bytes and completing promises are separate steps,
 * because a promise runs user code and a burst must not.
 */
public final class Outbox {
    /** On the socket, copying this much into a frame costs more than sending it by itself. */
    private static final int OWN_SYSTEM_CALL_BYTES = 24 * 1024;

    private final Sender sender;
    private final RendezvousSender pull;
    private final ChannelOutboundBuffer.MessageProcessor taker = this::take;
    /** For each write taken whole, the position that the peer must have before its promise completes. */
    private final LongQueue taken = new LongQueue();

    private final ComponentCursor pieces = new ComponentCursor();
    private @Nullable ChannelOutboundBuffer buffer;
    private @Nullable Throwable failure;
    private int byReferenceBytes = Integer.MAX_VALUE;
    private int zeroCopyBytes = Integer.MAX_VALUE;
    private boolean sealed;
    private boolean failing;
    private boolean starved;

    // Counted once a burst: for each small write, the counters would cost several percent.
    private long uncountedBytes;
    private long uncountedWrites;

    // The first write that is not taken whole.
    private long partBytes;
    private long partWaitsFor;
    private boolean piecesLoaded;
    private boolean pullTried;

    // One pass over the flushed writes.
    private int toSkip;
    private boolean orQueue;
    private boolean stalledOnRegion;

    public Outbox(Sender sender, RendezvousSender pull) {
        this.sender = sender;
        this.pull = pull;
    }

    /** Sets from what length a stretch of registered memory is sent by reference, and from what it may be pulled. */
    public void thresholds(int byReference, int rendezvous) {
        byReferenceBytes = byReference;
        zeroCopyBytes = Math.min(byReference, rendezvous);
    }

    public void use(ChannelOutboundBuffer outbound) {
        buffer = outbound;
    }

    public boolean hasFlushed() {
        return buffer != null && !buffer.isEmpty();
    }

    /** Whether a write waits to be taken. */
    public boolean hasMore() {
        return !sealed && buffer != null && buffer.size() > taken.size();
    }

    /** Whether a promise waits for the peer. */
    public boolean isHolding() {
        return taken.size() > 0 || pull.isPending();
    }

    /** Whether a file region gave nothing although there was room, so that only asking again can tell. */
    public boolean isStalledOnRegion() {
        return stalledOnRegion;
    }

    /** Returns, once, why a write could not be taken. Nothing is taken after it. */
    public @Nullable Throwable pollFailure() {
        Throwable cause = failure;
        failure = null;
        return cause;
    }

    /** Takes nothing more. */
    public void seal() {
        sealed = true;
        pieces.clear();
    }

    /** The connection is gone: writes that wait for the peer are left to be failed. */
    public void abandon() {
        seal();
        pull.abandon();
    }

    /** The channel is about to fail every flushed write. None may succeed from now on, not even an empty one. */
    public void forget() {
        seal();
        taken.clear();
        failing = true;
    }

    /** Takes what the lane accepts, inside a burst; with {@code alsoQueue}, all that credit allows. */
    public void fill(boolean alsoQueue) {
        stalledOnRegion = false;
        if (buffer == null || !hasMore() || pull.isPending()) {
            return;
        }
        toSkip = taken.size();
        orQueue = alsoQueue;
        try {
            buffer.forEachFlushedMessage(taker);
        } catch (Throwable e) {
            failure = e;
            seal();
        }
    }

    /** Whether a write of this size that is not in the outbound buffer could be taken whole, overtaking nothing. */
    public boolean admits(int bytes) {
        return !sealed && !hasFlushed() && bytes < zeroCopyBytes && bytes <= sender.credit() && !sender.isBufferFull();
    }

    /** Copies a write that {@link #admits} allowed, inside a burst or not. A failure shows in {@link #pollFailure}. */
    public boolean takeWhole(ByteBuf bytes) {
        int total = bytes.readableBytes();
        try {
            for (int done = 0; done < total; ) {
                int count = sender.room(Frame.DATA, total - done, true);
                Buffers.copy(bytes, bytes.readerIndex() + done, sender.address(), count);
                sender.advance(Frame.DATA, count);
                done += count;
            }
        } catch (Throwable e) {
            failure = e;
            seal();
            return false;
        }
        uncountedBytes += total;
        uncountedWrites++;
        return true;
    }

    /** Adds what was taken to the lane's counters. */
    public void count() {
        Counters counters = sender.counters();
        counters.add(Counter.COPIED_BYTES_SENT, uncountedBytes);
        counters.add(Counter.BYTES_SENT, uncountedBytes);
        counters.add(Counter.MESSAGES_SENT, uncountedWrites);
        uncountedBytes = 0;
        uncountedWrites = 0;
    }

    /** The peer has fetched a piece of the current write for itself, or the start of it. */
    public void onPulled(long bytes, boolean declined) throws ProtocolException {
        pull.finish(bytes, declined);
        sender.skip(bytes);
        partBytes += bytes;
        countZeroCopy(bytes);
    }

    /** Completes the promises that are due, and returns whether there were any. Listeners may call back in. */
    public boolean complete() {
        boolean any = false;
        while (buffer != null && !failing) {
            Object message = buffer.current();
            if (message == null) {
                break;
            }
            long total = message instanceof ByteBuf bytes ? bytes.readableBytes() : ((FileRegion) message).count();
            if (total != 0) {
                boolean whole = taken.size() > 0;
                if (whole && taken.first() > sender.acked()) {
                    break;
                }
                long unreported = (whole ? total : partBytes) - buffer.currentProgress();
                if (unreported > 0) {
                    // A progress listener may close the channel, so look again afterwards.
                    buffer.progress(unreported);
                    continue;
                }
                if (!whole) {
                    break;
                }
                taken.removeFirst();
            }
            any = true;
            buffer.remove();
        }
        return any;
    }

    /** Empty writes, which cancelled ones become, are not counted as taken: they complete when they are first. */
    private boolean take(Object message) throws IOException {
        long total = message instanceof ByteBuf bytes ? bytes.readableBytes() : ((FileRegion) message).count();
        if (total == 0) {
            return true;
        }
        if (toSkip > 0) {
            toSkip--;
            return true;
        }
        if (!(message instanceof ByteBuf bytes ? takeBytes(bytes, (int) total) : takeRegion((FileRegion) message))) {
            return false;
        }
        if (partWaitsFor > sender.acked()) {
            sender.wantAck();
        }
        taken.add(partWaitsFor);
        uncountedWrites++;
        partBytes = 0;
        partWaitsFor = 0;
        pullTried = false;
        if (piecesLoaded) {
            piecesLoaded = false;
            pieces.clear();
        }
        return true;
    }

    private boolean takeBytes(ByteBuf bytes, int total) {
        DirectAccess direct = total >= zeroCopyBytes && !orQueue ? sender.direct() : null;
        if (direct == null || !direct.hasKnownMemory()) {
            return copy(bytes, total);
        }
        if (!piecesLoaded) {
            piecesLoaded = true;
            pieces.load(bytes);
        }
        while (partBytes < total) {
            pieces.seek((int) partBytes);
            if (!takePiece(bytes, direct)) {
                return false;
            }
            pullTried = false;
        }
        return true;
    }

    private boolean takePiece(ByteBuf bytes, DirectAccess direct) {
        int end = pieces.end();
        while (partBytes < end && pieces.bytes() >= zeroCopyBytes && pieces.addressOf((int) partBytes) != 0) {
            long address = pieces.addressOf((int) partBytes);
            int left = end - (int) partBytes;
            Pin pin = direct.pin(address, left);
            if (pin == null) {
                break;
            }
            try {
                if (pieces.isStale()) {
                    throw new IllegalStateException("the buffer's arena was closed before its write completed");
                }
                int pinned = (int) Math.min(left, pin.end() - address);
                if ((!pullTried || pull.wasWhole())
                        && pull.offer(direct, address, pinned, pieces.bytes(), pin, bytes)) {
                    pullTried = true;
                    return false;
                }
                if (pieces.bytes() < byReferenceBytes) {
                    break;
                }
                int allowed = allowance(pinned);
                int sent = allowed == 0
                        ? 0
                        : sender.sendByReference(direct, address, allowed, left, pin.localKey(), pin, bytes);
                if (sent == 0) {
                    return false;
                }
                partBytes += sent;
                partWaitsFor = sender.position();
                countZeroCopy(sent);
            } finally {
                pin.release();
            }
        }
        return copy(bytes, end);
    }

    private boolean copy(ByteBuf bytes, int end) {
        while (end - partBytes >= OWN_SYSTEM_CALL_BYTES && sender.isOnSocket() && Buffers.ownsItsAddress(bytes)) {
            int allowed = allowance(end - (int) partBytes);
            long from = bytes.memoryAddress() + bytes.readerIndex() + partBytes;
            int sent = allowed == 0 ? 0 : sender.sendOnSocket(from, allowed);
            if (sent == 0) {
                break;
            }
            partBytes += sent;
            uncountedBytes += sent;
        }
        while (partBytes < end) {
            int count = room(end - (int) partBytes);
            if (count == 0) {
                return false;
            }
            Buffers.copy(bytes, bytes.readerIndex() + (int) partBytes, sender.address(), count);
            copied(count);
        }
        return true;
    }

    private boolean takeRegion(FileRegion region) throws IOException {
        WritableByteChannel target = new RegionTarget();
        while (region.transferred() < region.count()) {
            if (room(1) == 0) {
                return false;
            }
            if (region.transferTo(target, region.transferred()) <= 0 && region.transferred() < region.count()) {
                stalledOnRegion = room(1) > 0;
                return false;
            }
        }
        return true;
    }

    private int room(int wantedBytes) {
        int allowed = allowance(wantedBytes);
        return allowed == 0 ? 0 : sender.room(Frame.DATA, allowed, orQueue);
    }

    private int allowance(int wantedBytes) {
        long credit = sender.credit();
        if (credit <= 0 && !starved) {
            sender.counters().increment(Counter.CREDIT_STALLS);
        }
        starved = credit <= 0;
        return starved || sender.isBufferFull() ? 0 : (int) Math.min(wantedBytes, credit);
    }

    private void copied(int count) {
        sender.advance(Frame.DATA, count);
        partBytes += count;
        uncountedBytes += count;
    }

    private void countZeroCopy(long bytes) {
        sender.counters().add(Counter.ZERO_COPY_BYTES_SENT, bytes);
        sender.counters().add(Counter.BYTES_SENT, bytes);
    }

    /** Lets a file region write straight into frames. Like a non-blocking socket, it may take only a part. */
    private final class RegionTarget implements WritableByteChannel {
        @Override
        public int write(ByteBuffer source) {
            int start = source.position();
            for (int count; source.hasRemaining() && (count = room(source.remaining())) > 0; ) {
                Mem.copy(MemorySegment.ofBuffer(source), 0, sender.address(), count);
                source.position(source.position() + count);
                copied(count);
            }
            return source.position() - start;
        }

        @Override
        public boolean isOpen() {
            return true;
        }

        @Override
        public void close() {}
    }
}
