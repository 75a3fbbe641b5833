package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.internal.stream.RailKeys;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The end that owns regions: it hands out keys, serves reads and writes that come as messages, and revokes. */
public final class Target {
    /** Withdrawing a key that is in use fails an RC link, so the peer is asked first, and given this long. */
    private static final long RECALL_TIMEOUT_NS = 1_000_000_000;

    private static final long RECHECK_NS = 200_000;

    private final StreamContext context;
    private final Sender sender;
    private final Map<Long, Exposure> regions = new HashMap<>(0);
    private final ArrayDeque<Read> reads = new ArrayDeque<>(0);

    /** The queries that wait for a registration to be made or withdrawn, and the generation that each is for. */
    private final Map<Exposure, Integer> queries = new LinkedHashMap<>(0);

    private final Timer recheck = new Timer(this::wake);

    // The write that is arriving.
    private @Nullable Exposure writeRegion;
    private Status writeStatus = Status.OK;
    private long writeId;
    private long writeOffset;
    private long writeLeft;

    Target(StreamContext context, Sender sender) {
        this.context = context;
        this.sender = sender;
    }

    public void expose(Exposure region) {
        // A revoke on the loop can overtake an exposure from another thread.
        if (!region.revoked) {
            regions.put(region.id, region);
        }
    }

    public void revoke(Exposure region) {
        if (region.revoked) {
            return;
        }
        region.revoked = true;
        if (!region.isRegistered()) {
            finish(region);
            return;
        }
        sender.op(Op.KEY_RECALL, region.id, 0, 0, 0);
        region.recallTimer = new Timer(() -> finish(region));
        context.loop().schedule(region.recallTimer, RECALL_TIMEOUT_NS);
        context.wake();
    }

    void onKeyReturn(long id) {
        Exposure region = regions.get(id);
        if (region != null && region.revoked) {
            finish(region);
        }
    }

    /** With {@code renew}, the answer also tells the peer that no earlier key works any more. */
    void onKeyQuery(long id, int generation, boolean renew) {
        Exposure region = regions.get(id);
        if (region == null) {
            refuse(id, generation);
            return;
        }
        if (renew) {
            region.deregister();
        }
        if (!answer(region, generation)) {
            queries.put(region, generation);
        }
    }

    /** Answers the queries that it can. */
    void advance() {
        if (!queries.isEmpty()) {
            queries.entrySet().removeIf(query -> answer(query.getKey(), query.getValue()));
        }
        // What they wait for may complete on a loop that the connection has left, so it cannot wake the connection.
        if (!queries.isEmpty() && !recheck.isScheduled() && context.isAttached()) {
            context.loop().schedule(recheck, RECHECK_NS);
        }
    }

    private void wake() {
        context.wake();
    }

    private boolean answer(Exposure region, int generation) {
        if (!region.isDeregistered()) {
            return false;
        }
        StreamAccess direct = generation == context.generation() ? context.direct() : null;
        Map<Integer, Integer> keys = direct == null ? Map.of() : region.register(direct);
        if (keys == null) {
            return false;
        }
        if (keys.isEmpty()) {
            refuse(region.id, generation);
        } else {
            long key = (long) generation << Integer.SIZE | RailKeys.send(sender, keys);
            sender.op(Op.KEY, region.id, key, region.segment.address(), region.segment.byteSize() << 8 | region.access);
        }
        return true;
    }

    /** The older generation is named, so that the peer does not take the refusal for one that lasts. */
    private void refuse(long id, int generation) {
        sender.op(Op.KEY, id, (long) Math.min(generation, context.generation()) << Integer.SIZE, 0, 0);
    }

    void onRailsChanged() {
        StreamAccess direct = context.direct();
        if (direct != null) {
            Collection<Registrar> kept = direct.registrars().values();
            regions.values().forEach(region -> region.deregisterBut(kept));
        }
    }

    void onLeavingLoop() {
        recheck.cancel();
    }

    void onRead(long request, long id, long offset, long length) throws ProtocolException {
        if (reads.size() == Initiator.MAX_ACTIVE) {
            throw new ProtocolException("more than " + Initiator.MAX_ACTIVE + " remote reads came at once");
        }
        reads.add(new Read(request, regions.get(id), offset, length));
    }

    void onWrite(long request, long id, long offset, long left, int payloadBytes) throws ProtocolException {
        if (left < payloadBytes) {
            throw new ProtocolException("a remote write carries " + payloadBytes + " of its last " + left + " bytes");
        }
        writeRegion = regions.get(id);
        if (request != writeId || writeStatus == Status.OK) {
            writeStatus = check(writeRegion, Exposure.WRITE, offset, left);
        }
        writeId = request;
        writeOffset = offset;
        writeLeft = left;
        answerIfWritten();
    }

    void onWritePayload(long from, int length) {
        if (writeStatus == Status.OK) {
            writeStatus = check(writeRegion, Exposure.WRITE, writeOffset, length);
        }
        if (writeStatus == Status.OK && writeRegion != null) {
            try {
                Mem.copy(from, writeRegion.segment, writeOffset, length);
            } catch (IllegalStateException | InternalError e) {
                writeStatus = Status.NO_REGION;
            }
        }
        writeOffset += length;
        writeLeft -= length;
        answerIfWritten();
    }

    private void answerIfWritten() {
        if (writeLeft == 0) {
            sender.op(Op.DONE, writeId, writeStatus.code(), 0, 0);
            writeRegion = null;
        }
    }

    boolean hasOutput() {
        return !reads.isEmpty();
    }

    /** Sends the next part of the oldest read, inside a burst. */
    void sendSome() {
        Read read = reads.getFirst();
        Status status = check(read.region, Exposure.READ, read.offset, read.left);
        if (status == Status.OK && read.region != null && read.left > 0) {
            long count = Math.min(read.left, OneSided.CHUNK_BYTES);
            if (!sender.op(Op.READ_DATA, read.request, 0, 0, 0, read.region.segment.asSlice(read.offset, count))) {
                status = Status.NO_REGION;
            }
            read.offset += count;
            read.left -= count;
        }
        if (status != Status.OK || read.left == 0) {
            sender.op(Op.DONE, reads.remove().request, status.code(), 0, 0);
        }
    }

    /** Keys die with their link; the peer asks for new ones. */
    void onLinkChange() {
        for (Exposure region : List.copyOf(regions.values())) {
            region.deregister();
            if (region.revoked) {
                finish(region);
            }
        }
    }

    /** Keys stay until the connection is gone: withdrawing one in use would fail the link under the last bytes. */
    void beginClose() {
        reads.clear();
        for (Exposure region : List.copyOf(regions.values())) {
            region.revoked = true;
            if (!region.isRegistered()) {
                finish(region);
            }
        }
    }

    void close() {
        queries.clear();
        recheck.cancel();
        reads.clear();
        List.copyOf(regions.values()).forEach(this::finish);
    }

    private void finish(Exposure region) {
        regions.remove(region.id);
        region.release();
        context.later(region::reportRevoked);
    }

    private static Status check(@Nullable Exposure region, int wanted, long offset, long length) {
        return region == null ? Status.NO_REGION : region.check(wanted, offset, length);
    }

    private static final class Read {
        final long request;
        final @Nullable Exposure region;
        long offset;
        long left;

        Read(long request, @Nullable Exposure region, long offset, long length) {
            this.request = request;
            this.region = region;
            this.offset = offset;
            left = length;
        }
    }
}
