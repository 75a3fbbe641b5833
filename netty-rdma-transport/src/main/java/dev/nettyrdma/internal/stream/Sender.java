package dev.nettyrdma.internal.stream;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.FrameSink;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.link.StreamLink;
import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.util.ReferenceCounted;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * Cuts bytes into frames for the current lane, and sends them again if that lane fails. It runs no user
 * code. A byte that has a position is in exactly one place:
 *
 * <pre>
 *   acked          keptEnd           cursor           position
 *     |--- kept -----|-- in the link --|---- unsent ----|
 * </pre>
 *
 * With several links, some of those between keptEnd and cursor may be kept too, since each link hands back its own.
 * Bytes sent on the socket are not kept, because TCP delivers them unless the connection ends.
 */
public final class Sender {
    /** More than the largest window plus the largest rendezvous, so only a broken peer grants it. */
    static final long MAX_CREDIT_BYTES = 1L << 32;
    /** How much goes on the socket after a move to a link. Without a limit, a steady stream would never leave it. */
    private static final int LEAVING_BYTES = 64 * 1024;

    private final Inbound inbound;
    private final ByteQueue kept = new ByteQueue();
    private final Fragments keptAhead = new Fragments();
    private final ByteQueue unsent = new ByteQueue();
    private final ByteBuffer opHeader = ByteBuffer.allocate(Op.HEADER_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    private Counters counters = new Counters(Lane.TCP, Counters.NO_DEVICE);
    private Counters laneCounters = counters;
    private @Nullable FrameSink sink;
    private @Nullable StreamLink link;
    private long resendLimitBytes;

    private long acked;
    private long cursor;
    private long position;
    private long highestSent;
    /**
     * The end of what was sent on the socket. A new link waits until that is acknowledged, so that it cannot overtake.
     */
    private long socketEnd;
    /** Whether the sink is still the socket, because the link is waiting for {@link #socketEnd}. */
    private boolean leavingSocket;
    /** While {@link #leavingSocket}, the position at which the socket takes no more. */
    private long socketLimit;

    private long ackWantedAt;
    private long opBytes;
    /** The bytes of operations that are known to be acknowledged, and those that are once {@link #opMark} is. */
    private long ackedOpBytes;

    private long markedOpBytes;
    private long opMark;
    private long offset;
    /** The position after the last stream byte. */
    private long dataEnd;

    private long limitOffset;

    private boolean sinkBusy = true;
    private boolean mustFlush;
    /** The frame being filled, or 0. */
    private long frame;

    private int frameType;
    private int frameBytes;
    private int frameCapacity;

    public Sender(Inbound inbound) {
        this.inbound = inbound;
    }

    /** Sets how many bytes may be held for sending again before new ones have to wait. */
    public void resendLimitBytes(int bytes) {
        resendLimitBytes = bytes;
    }

    public Counters counters() {
        return counters;
    }

    /**
     * Sends on a link, on the socket, or (null) nowhere. The link before must have been left and {@link #rewind}
     * called.
     */
    public void use(@Nullable FrameSink next, Counters nextCounters) {
        if (link == null) {
            socketLimit = cursor + LEAVING_BYTES;
        }
        sink = next;
        link = next instanceof StreamLink nextLink ? nextLink : null;
        leavingSocket = false;
        laneCounters = nextCounters;
        counters = nextCounters;
    }

    /** Whether there is a link, which may not start until the peer has acknowledged the bytes on the socket. */
    public boolean isLinkWaiting() {
        return link != null && acked < socketEnd;
    }

    /** Goes on with the socket while {@link #isLinkWaiting}, so that writes need not wait too. */
    public void useUntilAcknowledged(FrameSink socket, Counters socketCounters) {
        leavingSocket = true;
        sink = socket;
        counters = socketCounters;
    }

    public @Nullable StreamAccess direct() {
        return link == null || leavingSocket ? null : link.direct();
    }

    /** Takes back a frame from the link. */
    public void keep(int type, long start, long payload, int length) throws ProtocolException {
        long keptEnd = acked + kept.bytes();
        if (start < 0 || (start > keptEnd && (link == null || !link.mayReorder())) || length > cursor - start) {
            throw new ProtocolException("a frame at position " + start + " was changed after it was sent");
        }
        if (start > keptEnd) {
            keptAhead.add(type, start, payload, length, counters);
        } else {
            int had = (int) Math.min(keptEnd - start, length);
            kept.append(type, payload + had, length - had);
            joinKept();
        }
    }

    private void joinKept() {
        while (keptAhead.runs() > 0 && keptAhead.skipTo(acked + kept.bytes())) {
            kept.append(keptAhead.firstType(), keptAhead.firstAddress(), keptAhead.firstBytes());
        }
    }

    /** The link has handed back what it held: all that was not acknowledged will be sent again. */
    public void rewind() throws ProtocolException {
        sink = null;
        link = null;
        if (cursor > socketEnd && acked + kept.bytes() != cursor) {
            throw new ProtocolException("frames after position " + (acked + kept.bytes()) + " vanished from the lane");
        }
        counters.add(Counter.RESENT_BYTES, kept.bytes());
        cursor -= kept.bytes();
        unsent.prepend(kept);
    }

    /** Takes the two offsets of a frame's header. */
    public void onAck(long received, long limit) throws ProtocolException {
        if (limit < 0 || limit - offset > MAX_CREDIT_BYTES) {
            throw new ProtocolException("credit up to offset " + limit + " came when " + offset + " bytes were sent");
        }

        limitOffset = Math.max(limitOffset, limit);
        onReceived(received);
    }

    public void onReceived(long received) throws ProtocolException {
        if (received < 0 || received > highestSent) {
            throw new ProtocolException(
                    "position " + received + " was acknowledged, but only " + highestSent + " sent");
        }
        if (received <= acked) {
            return;
        }
        if (!kept.isEmpty()) {
            kept.consume(Math.min(kept.bytes(), received - acked));
        }
        if (received > cursor) {
            unsent.consume(received - cursor);
            cursor = received;
        }
        acked = received;
        joinKept();
        if (link != null) {
            if (leavingSocket && !isLinkWaiting()) {
                use(link, laneCounters);
            }
            link.onPeerReceived(received);
        }
    }

    public long position() {
        return position;
    }

    public long acked() {
        return acked;
    }

    /** Returns the number of stream bytes taken. */
    public long offset() {
        return offset;
    }

    /** Counts stream bytes that the peer fetched for itself. */
    public void skip(long streamBytes) {
        offset += streamBytes;
    }

    public boolean hasUnsent() {
        return !unsent.isEmpty();
    }

    public boolean hasLink() {
        return link != null;
    }

    public boolean hasSink() {
        return sink != null;
    }

    /** Whether there is a lane that takes bytes, if not now then soon. */
    boolean isLaneMoving() {
        return link != null ? !link.isStalled() : sink != null;
    }

    public long credit() {
        return limitOffset - offset;
    }

    /** Whether no more stream bytes can go until the peer grants credit, or acknowledges those on the socket. */
    boolean awaitsPeer() {
        return credit() <= 0 || awaitsSocketAck();
    }

    private boolean awaitsSocketAck() {
        return isLinkWaiting() && (!leavingSocket || cursor >= socketLimit);
    }

    public boolean isResendLimitReached() {
        return kept.bytes() + keptAhead.bytes() + unsent.bytes() >= resendLimitBytes;
    }

    /** Whether more operations might come earlier than the peer can hold them. An acknowledgement then follows. */
    public boolean isOpsWindowFull() {
        if (acked >= opMark) {
            ackedOpBytes = markedOpBytes;
            markedOpBytes = opBytes;
            opMark = position;
        }
        return link != null
                && link.mayReorder()
                && Math.min(opBytes - ackedOpBytes, position - acked) >= Inbound.OPS_WINDOW_BYTES;
    }

    /**
     * Whether more than {@code slackBytes} are held beyond the bound, as when a peer asks but never reads the answers.
     */
    public boolean isOverrun(long slackBytes) {
        return kept.bytes() + unsent.bytes() > resendLimitBytes + slackBytes;
    }

    /** Asks the peer to acknowledge at once the frame that reaches {@code end}. Call it before that frame is sent. */
    public void wantAck(long end) {
        ackWantedAt = end;
    }

    /** Whether all that the peer lacks is in a ring that the peer can read even after this process has ended. */
    public boolean isAllInSharedMemory() {
        return link != null && !link.needsAcks() && unsent.isEmpty() && kept.isEmpty() && acked >= socketEnd;
    }

    /** Whether the peer has acknowledged every stream byte that has a position. */
    boolean isDataAcknowledged() {
        return acked >= dataEnd;
    }

    /** Starts a burst by sending what waits in the connection's own memory. */
    public void begin() {
        sinkBusy = sink == null || awaitsSocketAck();
        while (!unsent.isEmpty() && openFrame(unsent.headTag())) {
            int count = Math.min(unsent.headBytes(), frameCapacity - frameBytes);
            Mem.copy(unsent.headAddress(), frame + Frame.HEADER_BYTES + frameBytes, count);
            frameBytes += count;
            unsent.consume(count);
        }
        if (!unsent.isEmpty()) {
            sinkBusy = true;
        }
    }

    /** Whether new bytes would go straight to the lane. Only inside a burst. */
    public boolean isFlowing() {
        return !sinkBusy;
    }

    /** Makes room for new bytes at {@link #address()} and returns how much, which is 0 if the lane is busy. */
    int room(int type, int wantedBytes) {
        return openFrame(type) ? Math.min(wantedBytes, frameCapacity - frameBytes) : 0;
    }

    /** As {@link #room}, but an operation waits in the connection's own memory if the lane is busy. */
    private int opRoom(int wantedBytes) {
        int count = room(Frame.OPS, wantedBytes);
        return count > 0 ? count : Math.min(wantedBytes, unsent.reserve(Frame.OPS, wantedBytes));
    }

    public long address() {
        return frame != 0 ? frame + Frame.HEADER_BYTES + frameBytes : unsent.tailAddress();
    }

    /** Gives positions to bytes that were written at {@link #address()}. */
    public void advance(int type, int count) {
        if (frame != 0) {
            frameBytes += count;
        } else {
            unsent.produce(count);
        }
        position += count;
        if (type == Frame.DATA) {
            offset += count;
            dataEnd = position;
        } else {
            opBytes += count;
        }
    }

    /**
     * Sends stream bytes from registered memory as a frame of their own, and returns how many: 0 if the lane is busy.
     *
     * @param lastBytes how many bytes are left of the message, whose end is acknowledged at once
     */
    public int sendByReference(
            StreamAccess direct, long address, int length, int lastBytes, Pin pin, ReferenceCounted buffer) {
        closeFrame();
        if (!openFrame(Frame.DATA)) {
            return 0;
        }
        int count = Math.min(length, frameCapacity);
        position += count;
        offset += count;
        dataEnd = position;
        if (count == lastBytes) {
            wantAck(position);
        }
        writeHeader(count);
        direct.commitByReference(address, count, pin, buffer);
        frame = 0;
        return count;
    }

    /** Whether bytes go on the socket and none wait before them. Only inside a burst. */
    public boolean isOnSocket() {
        return link == null && !sinkBusy;
    }

    /** While {@link #isOnSocket}, has the kernel copy stream bytes from where they are. Returns 0 if it is busy. */
    public int sendOnSocket(long address, int length) {
        closeFrame();
        if (!(sink instanceof ControlSocket socket) || !openFrame(Frame.DATA)) {
            return 0;
        }
        int count = Math.min(length, frameCapacity);
        position += count;
        offset += count;
        dataEnd = position;
        writeHeader(count);
        frame = 0;
        socket.commitFrom(address, count);
        return count;
    }

    /** Adds an operation, inside a burst or not. It needs no credit and is never refused. */
    public void op(int code, long a, long b, long c, long d) {
        opHeader(code, a, b, c, d, 0);
    }

    /** Adds an operation with a payload. Returns false if the payload's arena closed meanwhile: zeros went instead. */
    public boolean op(int code, long a, long b, long c, long d, MemorySegment payload) {
        int payloadBytes = (int) payload.byteSize();
        opHeader(code, a, b, c, d, payloadBytes);
        boolean intact = true;
        for (int done = 0; done < payloadBytes; ) {
            int count = opRoom(payloadBytes - done);
            try {
                Mem.copy(payload, done, address(), count);
            } catch (IllegalStateException | InternalError e) {
                // The error is how the JVM reports a mapped file that was cut short.
                Mem.segment(address(), count).fill((byte) 0);
                intact = false;
            }
            advance(Frame.OPS, count);
            done += count;
        }
        return intact;
    }

    private void opHeader(int code, long a, long b, long c, long d, int payloadBytes) {
        opHeader.clear()
                .putInt(code)
                .putInt(payloadBytes)
                .putLong(a)
                .putLong(b)
                .putLong(c)
                .putLong(d);
        for (int done = 0; done < Op.HEADER_BYTES; ) {
            int count = opRoom(Op.HEADER_BYTES - done);
            Mem.copy(opHeader.array(), done, address(), count);
            advance(Frame.OPS, count);
            done += count;
        }
    }

    /** Ends a burst. Until the next, operations wait in the connection's own memory. */
    public void end() {
        closeFrame();
        sinkBusy = true;
        if (mustFlush && sink != null) {
            sink.flush();
        }
        mustFlush = false;
    }

    /** Sends an acknowledgement, if one is due, on the link or else on {@code socket}. Not inside a burst. */
    public void acknowledgeIfDue(FrameSink socket) {
        if (inbound.isAckDue(link != null && link.needsAcks())) {
            FrameSink to = link != null ? link : socket;
            long header = to.claimHeader();
            if (header != 0) {
                inbound.writeHeader(header, Frame.ACK, 0, 0, 0);
                to.commit(0);
            }
            to.flush();
        }
    }

    public void clear() {
        frame = 0;
        sink = null;
        link = null;
        kept.clear();
        keptAhead.clear();
        unsent.clear();
    }

    private boolean openFrame(int type) {
        if (frame != 0) {
            if (frameType == type && frameBytes < frameCapacity) {
                return true;
            }
            closeFrame();
        }
        if (sinkBusy || sink == null) {
            return false;
        }
        mustFlush = true;
        frame = awaitsSocketAck() ? 0 : sink.claim();
        if (frame == 0) {
            sinkBusy = true;
            return false;
        }
        if (link != null && !leavingSocket && link.mayReorder()) {
            counters = link.counters();
        }
        frameType = type;
        frameBytes = 0;
        frameCapacity = sink.claimedPayloadBytes();
        if (leavingSocket) {
            frameCapacity = (int) Math.min(frameCapacity, socketLimit - cursor);
        }
        return true;
    }

    private void closeFrame() {
        if (frame != 0 && frameBytes > 0 && sink != null) {
            writeHeader(frameBytes);
            sink.commit(frameBytes);
        }
        frame = 0;
    }

    private void writeHeader(int length) {
        long start = cursor;
        cursor += length;
        highestSent = Math.max(highestSent, cursor);
        if (link == null || leavingSocket) {
            socketEnd = cursor;
        }
        int flags = start < ackWantedAt && ackWantedAt <= cursor ? Frame.ACK_NOW : 0;
        inbound.writeHeader(frame, frameType, flags, length, start);
    }
}
