package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.lane.nic.pending.SendGate;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.netty.InternalChannel;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.verbs.Gid;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * What RC and SRD links have in common: the life cycle, the checks before each send, and direct access. A subclass
 * connects, turns frames into work requests, and tears its queue pair or endpoint down.
 *
 * @param <F> what the lane records about a frame that it has sent
 */
public abstract class NicLink<F extends SentFrame> implements Link, DirectAccess {
    /** How long a closed link holds the loop while it waits for the adapter. */
    private static final long DRAIN_NS = 1_000_000_000;

    /** What a send request carries. */
    protected enum Kind {
        HEADER,
        FRAME,
        TRANSFER
    }

    private enum State {
        CONNECTING,
        CONNECTED,
        FAILED,
        /** Closed by its owner, and holding the loop until the adapter is done with it. */
        DRAINING,
        CLOSED
    }

    public final SentFrames<F> frames;
    protected final LinkOwner owner;
    protected final Path path;
    /** Its last handler is the pending queue. */
    protected final InternalChannel channel;

    final long id;
    final ReceiveSlots receives;
    private final Nic<?> nic;
    private final int prefixBytes;
    private final List<Gid> ports;
    private final FrameCredit credit = new FrameCredit();

    private final PendingHandler pending;
    private final SendGate gate;
    private final Destinations.Member destination;
    private final Runnable onRoom = this::onRoom;
    private final Timer drainTimer = new Timer(this::onDrainTimeout);

    private State state = State.CONNECTING;
    private @Nullable LaneException failure;
    private @Nullable Gid peerGid;

    private long claimedFrame;
    private boolean headerWanted;
    private boolean awaitingCredit;
    private boolean awaitingRoom;
    /** The payload that the owner may take, during {@link LinkOwner#onFrame}; otherwise 0. */
    private long lendable;

    private int lendableBytes;

    /**
     * @param id its key in {@link Nic#links}
     * @param ports the GIDs of all the paths that this end could have taken
     * @param receives the queue that its frames arrive in
     * @param prefixBytes the room that the lane needs before each frame, for a header of its own
     */
    @SuppressWarnings({"NullAway", "this-escape"}) // The parts only store this, and call it once the loop turns.
    protected NicLink(
            Nic<?> nic, LinkOwner owner, Path path, List<Gid> ports, ReceiveSlots receives, long id, int prefixBytes) {
        this.ports = ports;
        this.receives = receives;

        this.nic = nic;
        this.owner = owner;
        this.path = path;
        this.id = id;
        this.prefixBytes = prefixBytes;
        frames = new SentFrames<>(this, nic.sendSlots);
        pending = new PendingHandler(nic.arbiter, nic.counters);
        channel = InternalChannel.open(pending);
        gate = new SendGate(channel, pending, this::notifyWritable);
        destination = nic.capacity.destinations.newMember(pending::unpark);
    }

    protected abstract F newFrame();

    /** Whether the link's own limits allow one more request. If not, one of its completions is on the way. */
    protected abstract boolean allowsRequest(Kind kind);

    /** Queues a frame without payload, whose memory is reused when this returns. */
    protected abstract void sendHeader(long header);

    /** Queues a frame that lies in its slot. */
    protected abstract void send(F frame, long header);

    /** Queues a frame whose header is in the claimed slot, and whose payload is the application's. */
    protected abstract void sendByReference(F frame, long header, int localKey);

    protected abstract void post(TransferOperation operation);

    /** The link has failed or closed, and adds no more requests. Called once. */
    protected abstract void onStopped(@Nullable LaneException cause);

    /** The owner has closed the link. {@link #dispose} follows, now or when the adapter is done. */
    protected abstract void startTeardown();

    /** The adapter is late. The subclass calls {@link #dispose} or {@link #stopDraining}. */
    protected abstract void onDrainTimeout();

    /** A send was refused, and waits for completions. */
    protected void onStall() {}

    /** There may be room for what called {@link #awaitRoom}. */
    protected void resend() {}

    /** Returns how many send slots the link may hold. */
    protected int slotShare() {
        return nic.sendSlots.share();
    }

    @Override
    public final Lane lane() {
        return nic.lane();
    }

    @Override
    public final Counters counters() {
        return nic.counters;
    }

    @Override
    public final String port() {
        return path.name();
    }

    @Override
    public final <T> CompletableFuture<T> runSlowly(Callable<T> call) {
        return nic.slow.anyTime(call);
    }

    @Override
    public final boolean needsProof() {
        return true;
    }

    @Override
    public final DirectAccess direct() {
        return this;
    }

    @Override
    public final Registrar registrar() {
        return nic.device;
    }

    @Override
    public final KnownMemory knownMemory() {
        return nic.resources.knownMemory;
    }

    @Override
    public final long claim() {
        if (!gate.admit()) {
            return 0;
        }
        Result lack = reserveRequest(Kind.FRAME);
        if (lack != null) {
            return gate.refuse(lack);
        }
        long slot = nic.sendSlots.claim();
        return slot == 0 ? gate.refuse(stall(Counter.BUFFER_STALLS, Result.STOP)) : lend(slot);
    }

    @Override
    public final long claimHeader() {
        boolean may = hasCredit() && maySendHeader();
        // Success does not clear it: another stream may still be waiting.
        headerWanted |= !may;
        return may ? lend(nic.sendSlots.scratch()) : 0;
    }

    @Override
    public final void commit(int payloadBytes) {
        long header = takeClaim();
        credit.onSend(header);
        if (payloadBytes == 0) {
            sendHeader(header);
            return;
        }
        F frame = frames.add(header, header + Frame.HEADER_BYTES, payloadBytes);
        frames.takeSlot(frame, header);
        send(frame, header);
        gate.onCommit();
    }

    @Override
    public final void commitByReference(
            long address, int length, int key, ReferenceCounted pin, ReferenceCounted buffer) {
        long header = takeClaim();

        credit.onSend(header);
        F frame = frames.add(header, address, length);
        frame.pin = pin.retain();
        frame.buffer = buffer.retain();
        sendByReference(frame, header, key);
        gate.onCommit();
    }

    @Override
    public final void onPeerReceived(int stream, long position) {
        if (frames.onPeerReceived(stream, position)) {
            unpark();
        }
    }

    @Override
    public final boolean handBack(int stream) {
        frames.handBack(stream);
        return true;
    }

    @Override
    public final void forget(int stream) {
        frames.forget(stream);
        unpark();
    }

    @Override
    public final @Nullable ByteBuf takePayload() {
        return lendable == 0 ? null : receives.take(lendable, lendableBytes);
    }

    @Override
    public final void start(Transfer transfer) {
        if (!isWorking()) {
            transfer.completion().onComplete(whyStopped());
        } else if (transfer.write() ? canWrite() : canRead()) {
            channel.write(new TransferOperation(this, transfer), channel.voidPromise());
        } else {
            String what = nic.name() + " or its peer cannot do RDMA " + (transfer.write() ? "WRITE" : "READ");
            transfer.completion()
                    .onComplete(new LaneException(Reason.OTHER, what + "; use a newer adapter and rdma-core"));
        }
    }

    @Override
    public final void close() {
        if (isClosed()) {
            return;
        }
        boolean working = isWorking();
        state = State.DRAINING;
        nic.loop.hold();
        restartDrainTimer();
        if (working) {
            onStopped(null);
        }

        receives.leave(this);
        channel.close();
        frames.close();
        startTeardown();
    }

    /** Tells the owner, unless the link has failed or closed already. */
    public final void fail(LaneException cause) {
        if (isWorking()) {
            state = State.FAILED;
            failure = cause;
            try {
                if (cause.reason() != Reason.PROTOCOL && owner.isInUse()) {
                    rememberFailure(cause);
                }
                owner.onFailed(cause);
            } finally {
                // Last, so that the owner knows why when the requests that were never posted fail.
                onStopped(cause);
            }
        }
    }

    @Override
    public final void onBuilt(@Nullable LaneException cause) {

        if (cause != null) {
            rememberFailure(cause);
        } else if (peerGid != null) {
            nic.resources.paths.onWorked(lane(), owner.remoteAddress(), path, peerGid);
        }
    }

    private void rememberFailure(LaneException cause) {
        nic.resources.paths.onFailed(lane(), owner.remoteAddress(), path, peerGid, cause, nic.loop.nanoTime());
    }

    /** Returns the lane's own address with what all adapter links add. */
    protected final byte[] withTail(byte[] address) {
        return new AddressTail(ports, credit.firstWindow(receives.window())).appendTo(address);
    }

    /** Takes note of the peer's port, and of what follows the lane's own {@code addressBytes} in its address. */
    protected final void onPeerAddress(Gid gid, byte[] untrusted, int addressBytes) {
        AddressTail tail = AddressTail.parse(untrusted, addressBytes);
        peerGid = gid;
        credit.onPeerAddress(tail.window());
        nic.resources.paths.onPorts(
                lane(), owner.remoteAddress(), tail.ports().contains(gid) ? tail.ports() : List.of(gid));
    }

    /** Whether the peer's address had nothing behind the lane's own, as in the first release. */
    protected final boolean isPeerOfFirstRelease() {
        return !credit.isOn();
    }

    public final boolean isWorking() {
        return state == State.CONNECTING || state == State.CONNECTED;
    }

    public final LaneException whyStopped() {
        return failure != null ? failure : new LaneException(Reason.OTHER, nic.name() + ": the link is not open");
    }

    /** A signalled request was posted. */
    public final void onCompletionDue() {
        owner.onWaitBegan();
    }

    public final void onCompletion() {
        owner.onWaitEnded();
    }

    /** Counts a request against the capacity that all links share. */
    public final void onRequestAdded() {
        nic.capacity.take();
        destination.take();
    }

    /** The requests have completed or were dropped, so whatever waited for them may go on. */
    public final void onRequestsDone(int count) {
        unpark();
        if (headerWanted || credit.isReportDue(receives.window())) {
            awaitRoom();
        }
        nic.capacity.giveBack(count);
        destination.giveBack(count);
    }

    /**
     * Whether the shared capacity has room for a request that does not wait in the arbiter. If not, it waits for room.
     */
    public final boolean findRoom(boolean header) {
        boolean room = destination.hasRoom(nic.capacity.free(header));
        if (!room) {
            awaitRoom();
        }
        return room;
    }

    /** Asks for {@link #resend}, and for another try at a refused header, when requests next come back. */
    public final void awaitRoom() {
        if (!awaitingRoom && isWorking()) {
            awaitingRoom = true;
            nic.capacity.await(onRoom);
        }
    }

    protected final boolean isConnecting() {
        return state == State.CONNECTING;
    }

    protected final boolean isClosed() {
        return state == State.DRAINING || state == State.CLOSED;
    }

    /** Call once, before the first request. Links with equal keys stall together, so they get one share. */
    protected final void joinDestination(Object key) {
        destination.join(key);
    }

    /** The link may send. */
    protected final void onConnected() {
        if (state == State.CONNECTING) {
            state = State.CONNECTED;
            owner.onConnected();
            // Wakes whatever was refused before now.
            onRequestsDone(0);
        }
    }

    /** Hands the next frame to the owner, which may take its memory if that is a receive slot. */
    protected final void deliver(long frame, int length, boolean inSlot) {
        boolean report = credit.onReceive(frame);
        if (awaitingCredit && credit.maySend()) {
            awaitingCredit = false;
            owner.onWaitEnded();
            unpark();
            awaitRoom();
        } else if (credit.isReportDue(receives.window())) {
            awaitRoom();
        }
        if (report) {
            return;
        }
        lendable = inSlot ? frame + Frame.HEADER_BYTES : 0;
        lendableBytes = length - Frame.HEADER_BYTES;
        try {
            owner.onFrame(frame, length);
        } catch (RuntimeException | Error e) {
            onException(e);
        }
        lendable = 0;
    }

    /** Fails this link alone, so that the others in the same poll go on. */
    protected final void onException(Throwable cause) {
        fail(
                cause instanceof LaneException worded
                        ? worded
                        : new LaneException(Reason.OTHER, nic.name() + ": " + cause, cause));
    }

    protected final void restartDrainTimer() {
        nic.loop.schedule(drainTimer, DRAIN_NS);
    }

    /** The link is closed, and all its requests are done. Call once. */
    protected final void dispose() {
        destination.leave();
        nic.links.remove(id);
        stopDraining();
    }

    /** Lets the loop end without waiting for the link's requests. */
    protected final void stopDraining() {
        if (state == State.DRAINING) {
            state = State.CLOSED;
            drainTimer.cancel();
            nic.loop.release();
            nic.release();
        }
    }

    /** Returns null if one more request may be added; otherwise, whether only this link must wait, or all. */
    final @Nullable Result reserveRequest(Kind kind) {
        if (state != State.CONNECTED) {
            return Result.PARK;
        }
        if (kind == Kind.FRAME && !hasCredit()) {
            return Result.PARK;
        }
        if (!allowsRequest(kind)) {
            return stall(Counter.SEND_SLOT_STALLS, Result.PARK);
        }
        if (kind == Kind.FRAME && !frames.makeRoom()) {
            return stall(Counter.BUFFER_STALLS, Result.PARK);
        }
        if (nic.capacity.free(false) <= 0) {
            return stall(Counter.SEND_SLOT_STALLS, Result.STOP);
        }
        return destination.admit() ? null : stall(Counter.SEND_SLOT_STALLS, Result.PARK);
    }

    /** The window that this end can grant has shrunk. */
    final void reportSoon() {
        if (state == State.CONNECTED) {
            onRequestsDone(0);
        }
    }

    /** Sends a frame that only serves to fetch a completion, unless the peer is known to have all earlier ones. */
    public final void fetchCompletion() {
        if (!credit.isAllTaken() && hasCredit()) {
            report();
        }
    }

    private void report() {
        if (maySendHeader()) {
            long header = nic.sendSlots.scratch() + prefixBytes;
            credit.writeReport(header, receives.window());
            sendHeader(header);
        }
        flush();
    }

    private boolean hasCredit() {
        if (!credit.maySend() && !awaitingCredit) {
            awaitingCredit = true;
            nic.counters.increment(Counter.FRAME_CREDIT_STALLS);
            owner.onWaitBegan();
        }
        return !awaitingCredit;
    }

    final void unpark() {
        pending.unpark();
    }

    private long lend(long memory) {
        nic.sendSlots.claimant = id;
        claimedFrame = memory + prefixBytes;
        return claimedFrame;
    }

    private long takeClaim() {
        assert nic.sendSlots.claimant == id : "another link claimed a frame between this link's claim and commit";
        return claimedFrame;
    }

    private Result stall(Counter counter, Result result) {
        nic.counters.increment(counter);
        onStall();
        return result;
    }

    private boolean maySendHeader() {
        boolean may = state == State.CONNECTED && allowsRequest(Kind.HEADER) && findRoom(true);
        if (!may) {
            onStall();
        }
        return may;
    }

    private void onRoom() {
        awaitingRoom = false;
        resend();
        if (credit.isReportDue(receives.window())) {
            report();
        }
        if (headerWanted && hasCredit() && maySendHeader()) {
            headerWanted = false;
            notifyWritable();
        }
    }

    private void notifyWritable() {
        try {
            if (state == State.CONNECTED) {
                owner.onWritable();
            }
        } catch (RuntimeException | Error e) {
            onException(e);
        }
    }
}
