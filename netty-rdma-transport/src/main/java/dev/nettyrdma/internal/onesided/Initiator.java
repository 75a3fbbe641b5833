package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.onesided.Request.Kind;
import dev.nettyrdma.internal.onesided.Request.State;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The end that reads and writes its peer's regions. The adapter does what it can; everything else, including what it
 * failed at and what looks forbidden, goes by messages. So every error comes from the region's owner, alike on all
 * lanes.
 *
 * <p>Packets of a write that failed may still be in the network. So before anything else goes to that region, its owner
 * withdraws the keys that they carry.
 */
public final class Initiator {
    static final int MAX_ACTIVE = 64;

    private static final int MAX_KEYS_BEFORE_SWEEP = 1024;
    private static final long RECHECK_NS = 1_000_000;
    private static final String LOCAL_CLOSED = "the local segment's arena was closed";

    /** An address of 0 means that the region is served by messages. */
    private record Key(long address, Map<Integer, Integer> remoteKeys, long regionBytes, int access) {}

    private final StreamContext context;
    private final Sender sender;
    private final ArrayDeque<Request> waiting = new ArrayDeque<>(0);
    private final List<Request> active = new ArrayList<>(0);
    private final ArrayDeque<Request> writes = new ArrayDeque<>(0);
    private final Map<Long, Key> keys = new HashMap<>(0);
    private final Set<Long> queried = new HashSet<>(0);
    private final Set<Long> recalled = new HashSet<>(0);
    /** The regions whose keys must be withdrawn, and whether the peer has been asked to. */
    private final Map<Long, Boolean> stale = new HashMap<>(0);

    private final Timer recheck = new Timer(this::requestAdvance);
    private @Nullable Request arriving;
    private long lastId;
    private boolean advanceDue;

    Initiator(StreamContext context, Sender sender) {
        this.context = context;
        this.sender = sender;
    }

    public void start(Request request) {
        waiting.add(request);
        requestAdvance();
    }

    boolean isIdle() {
        return active.isEmpty() && waiting.isEmpty();
    }

    /** Starts what can start. Not inside a poll or a burst. */
    void advance() {
        if (!advanceDue) {
            return;
        }
        advanceDue = false;
        while (!waiting.isEmpty() && active.size() < (waiting.getFirst().kind == Kind.FENCE ? 1 : MAX_ACTIVE)) {
            Request request = waiting.remove();
            if (request.kind == Kind.FENCE) {
                context.later(request::complete);
            } else {
                request.id = ++lastId;
                active.add(request);
            }
        }
        for (Request request : List.copyOf(active)) {
            if (request.state == State.DETACHED) {
                if (request.detach().isDone()) {
                    requeue(request, Objects.requireNonNull(request.part).failed);
                } else if (!recheck.isScheduled()) {
                    context.loop().schedule(recheck, RECHECK_NS);
                }
            }
            if (request.state == State.QUEUED) {
                route(request);
            }
        }
        stale.replaceAll((region, asked) -> asked || renew(region));
    }

    /** Waits for the region's other transfers, since one with a withdrawn key would fail its rail. */
    private boolean renew(long region) {
        if (queried.contains(region) || isInAdapter(region)) {
            return false;
        }
        query(region, true);
        return true;
    }

    private void query(long region, boolean renew) {
        StreamAccess direct = context.direct();
        if (direct != null) {
            direct.onKeyQuery();
        }
        queried.add(region);
        sender.op(Op.KEY_QUERY, region, context.generation(), renew ? 1 : 0, 0);
    }

    private boolean isInAdapter(long region) {
        return active.stream().anyMatch(request -> request.isInAdapter() && request.region == region);
    }

    private void route(Request request) {
        if (!stale.isEmpty() && stale.containsKey(request.region)) {
            request.state = State.AWAITING_KEY;
            return;
        }
        if (!request.local.scope().isAlive()) {
            request.fail(LOCAL_CLOSED);
            finish(request);
            return;
        }
        StreamAccess direct = context.direct();
        if (direct != null && sender.hasLink() && suitsAdapter(request, direct)) {
            Key key = keys.get(request.region);
            if (key == null) {
                request.state = State.AWAITING_KEY;
                if (!queried.contains(request.region)) {
                    query(request.region, false);
                }
                return;
            }
            if (admits(key, request) && !direct.prepare(request.local.address() + request.doneBytes)) {
                advanceDue = true;
                return;
            }
            if (admits(key, request) && startInAdapter(request, key, direct)) {
                return;
            }
        }
        request.state = State.BY_MESSAGES;
        if (request.kind == Kind.WRITE) {
            writes.add(request);
        } else {
            sender.op(Op.READ, request.id, request.region, request.offset + request.doneBytes, request.leftBytes());
        }
    }

    private static boolean suitsAdapter(Request request, StreamAccess direct) {
        return !request.messagesOnly
                && request.leftBytes() > 0
                && (request.kind == Kind.WRITE ? direct.canWrite() : direct.canRead())
                && direct.knownMemory().contains(request.local.address(), request.local.byteSize());
    }

    private static boolean admits(Key key, Request request) {
        int wanted = request.kind == Kind.WRITE ? Exposure.WRITE : Exposure.READ;
        return key.address != 0
                && Exposure.check(key.access, key.regionBytes, wanted, request.offset, request.local.byteSize())
                        == Status.OK;
    }

    private boolean startInAdapter(Request request, Key key, StreamAccess direct) {
        long address = request.local.address() + request.doneBytes;
        Pin pin = direct.pin(address, request.leftBytes());
        if (pin == null) {
            return false;
        }
        if (!request.local.scope().isAlive()) {
            // It closed just now, so the address may already be someone else's.
            pin.release();
            return false;
        }
        long length = Math.min(request.leftBytes(), pin.end() - address);
        Loop loop = context.loop();
        Request.Part part = new Request.Part();
        request.part = part;
        request.state = State.IN_ADAPTER;
        direct.start(new StreamAccess.Transfer(
                request.kind == Kind.WRITE,
                address,
                pin,
                key.address + request.offset + request.doneBytes,
                key.remoteKeys,
                length,
                failure -> {
                    pin.release();
                    part.failed = failure != null;
                    if (part.detached) {
                        loop.defer(new Task(() -> part.done.complete(null)));
                    } else {
                        onAdapterDone(request, length, failure);
                    }
                }));
        return true;
    }

    private void onAdapterDone(Request request, long length, @Nullable LaneException failure) {
        requeue(request, failure != null);
        if (failure != null) {
            request.messagesOnly = request.retried || failure.reason() != LaneException.Reason.MOVED;
            request.retried = true;
        } else {
            request.doneBytes += length;
            if (request.leftBytes() == 0) {
                finish(request);
            }
        }
    }

    private void requeue(Request request, boolean failed) {
        if (failed) {
            keys.remove(request.region);
            if (request.kind == Kind.WRITE) {
                stale.putIfAbsent(request.region, false);
            }
        }
        request.state = State.QUEUED;
        if (recalled.remove(request.region)) {
            onKeyRecall(request.region);
        }
        requestAdvance();
    }

    void onKey(long region, int generation, Map<Integer, Integer> remoteKeys, long address, long shape) {
        if (!queried.remove(region)) {
            return;
        }
        stale.remove(region, true);
        boolean current = generation == context.generation() && context.direct() != null;
        if (current) {
            if (keys.size() >= MAX_KEYS_BEFORE_SWEEP) {
                keys.values().removeIf(key -> key.address == 0);
            }
            keys.put(region, new Key(address, remoteKeys, shape >>> 8, (int) shape & 0xff));
        }
        for (Request request : active) {
            if (request.state == State.AWAITING_KEY && request.region == region) {
                request.state = State.QUEUED;
                request.messagesOnly |= !current;
            }
        }
        requestAdvance();
    }

    void onKeyRecall(long region) {
        keys.remove(region);
        if (isInAdapter(region)) {
            recalled.add(region);
        } else {
            sender.op(Op.KEY_RETURN, region, 0, 0, 0);
        }
    }

    void onReadData(long id, int payloadBytes) throws ProtocolException {
        Request request = byMessages(id);
        if (request.kind != Kind.READ || payloadBytes > request.leftBytes()) {
            throw new ProtocolException("a remote read was answered with more bytes than it asked for");
        }
        arriving = request;
    }

    void onReadPayload(long from, int length) {
        Request request = arriving;
        if (request != null) {
            try {
                Mem.copy(from, request.local, request.doneBytes, length);
            } catch (IllegalStateException | InternalError e) {
                request.fail(LOCAL_CLOSED);
            }
            request.doneBytes += length;
            sender.counters().add(Counter.EMULATED_BYTES, length);
        }
    }

    void onDone(long id, Status status) throws ProtocolException {
        Request request = byMessages(id);
        if (writes.contains(request) || (status == Status.OK && request.failure == null && request.leftBytes() > 0)) {
            throw new ProtocolException("a remote transfer was reported done too early");
        }
        if (status != Status.OK) {
            request.fail(status.text);
        }
        arriving = null;
        finish(request);
    }

    private Request byMessages(long id) throws ProtocolException {
        for (Request request : active) {
            if (request.id == id && request.state == State.BY_MESSAGES) {
                return request;
            }
        }
        throw new ProtocolException("an answer came for remote transfer " + id + ", which is not under way");
    }

    boolean hasOutput() {
        return !writes.isEmpty();
    }

    /** Sends the next part of the oldest write, inside a burst. A write that cannot go on ends with an empty part. */
    void sendSome() {
        Request write = writes.getFirst();
        if (!write.local.scope().isAlive()) {
            write.fail(LOCAL_CLOSED);
        }
        long left = write.failure == null ? write.leftBytes() : 0;
        long count = Math.min(left, OneSided.CHUNK_BYTES);
        long offset = write.offset + write.doneBytes;
        if (!sender.op(Op.WRITE, write.id, write.region, offset, left, write.local.asSlice(write.doneBytes, count))) {
            write.fail(LOCAL_CLOSED);
        }
        write.doneBytes += count;
        sender.counters().add(Counter.EMULATED_BYTES, count);
        if (count == left) {
            writes.remove();
        }
    }

    void onLinkChange() {
        keys.clear();
    }

    /** Completions will come to a thread that no longer owns the connection, so those parts are done again later. */
    void onLeavingLoop() {
        recheck.cancel();
        active.stream().filter(Request::isInAdapter).forEach(Request::detach);
        advanceDue = true;
    }

    /** Fails everything, but nothing that an adapter still holds, and no fence before what it waits for. */
    void close(Throwable cause) {
        recheck.cancel();
        CompletableFuture<Void> allDetached = CompletableFuture.completedFuture(null);
        for (Request request : active) {
            request.failure = cause;
            if (request.isInAdapter()) {
                allDetached =
                        CompletableFuture.allOf(allDetached, request.detach().thenRun(request::complete));
            } else {
                context.later(request::complete);
            }
        }
        CompletableFuture<Void> earlier = allDetached;
        for (Request request : waiting) {
            request.failure = cause;
            context.later(() -> earlier.thenRun(request::complete));
        }
        active.clear();
        waiting.clear();
        writes.clear();
        stale.clear();
        arriving = null;
    }

    private void finish(Request request) {
        active.remove(request);
        context.later(request::complete);
        requestAdvance();
    }

    private void requestAdvance() {
        advanceDue = true;
        context.wake();
    }
}
