package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.Destinations;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.SlotPool;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.lane.nic.pending.SendGate;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.netty.InternalChannel;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.verbs.EfaAddressHandle;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One endpoint on a loop's shared queue pair. Its pipeline is: control exchange, reordering, pending arbitration. */
final class SrdLink implements Link, DirectAccess {
    /** How long a closed link holds the loop for work requests, which cannot be cancelled on a shared queue pair. */
    static final long DRAIN_NS = 1_000_000_000;

    private enum State {
        NEW,
        CONNECTED,
        FAILED,
        /** Closed, and holding the loop until its work requests are back. */
        DRAINING,
        /** Closed. Work requests that are overdue may still be out. */
        CLOSED
    }

    private final SrdDriver driver;
    private final Nic nic;
    private final SendQueue queue;
    private final LinkOwner owner;
    private final SrdAddress local;
    private final SendWindow window;
    private final PendingHandler pending;
    private final InternalChannel channel;
    private final SendGate gate;
    private final Destinations.Member host;
    private final SendQueue.Waiter waiter = this::onRoom;
    private final Timer drain = new Timer(this::endDrain);
    private State state = State.NEW;
    private @Nullable Peer peer;
    private @Nullable LaneException failure;
    /** The packet in the receive slot, while the pipeline has it. */
    private long receiving;

    private long lentPayload;
    private int lentPayloadBytes;
    private int claimedSlot = SlotPool.NONE;
    private int posted;
    /** Those of {@link #posted} that count against the link's share of the send queue. */
    private int postedShared;

    private boolean headerWanted;
    private boolean awaitingRoom;

    @SuppressWarnings("NullAway") // The parts only store this, and call it once the loop turns.
    SrdLink(SrdDriver driver, LinkOwner owner, SrdAddress local) {
        this.driver = driver;
        this.owner = owner;
        this.local = local;
        nic = driver.nic();
        queue = driver.sendQueue();
        window = new SendWindow(this, driver);
        pending = new PendingHandler(nic.arbiter(), nic.counters());
        host = queue.destinations().newMember(pending::unpark);
        ControlHandler control = new ControlHandler(
                nic.loop(), nic.counters(), local, owner.settings().get(SrdSettings.CONTROL_TIMEOUT), this::meet);
        channel = InternalChannel.open(new ReorderHandler(nic.counters()), pending, new LinkEnds.Tail(this));
        channel.pipeline().addFirst(control).addFirst(new LinkEnds.Head(this));
        gate = new SendGate(channel, pending, this::onWritable);
    }

    @Override
    public Lane lane() {
        return Lane.SRD;
    }

    @Override
    public Counters counters() {
        return nic.counters();
    }

    @Override
    public byte[] address() {
        return local.toBytes();
    }

    @Override
    public void connect(byte[] peerAddress) throws LaneException {
        if (state != State.NEW) {
            throw whyStopped();
        }
        SrdAddress address = SrdAddress.parse(peerAddress);
        meet(address);
        state = State.CONNECTED;
        channel.pipeline().fireUserEventTriggered(new ControlHandler.Connect(address));
        if (state == State.CONNECTED) {
            owner.onConnected(this);
            pending.unpark();
        }
    }

    @Override
    public boolean needsProof() {
        return true;
    }

    @Override
    public DirectAccess direct() {
        return this;
    }

    @Override
    public Map<String, String> details() {
        Map<String, String> details = new LinkedHashMap<>();
        details.put("device", nic.name());
        details.put("gid", local.gid().toString());
        details.put("qp", Integer.toString(local.qpn()));
        if (peer != null) {
            details.put("peer gid", peer.address().gid().toString());
            details.put("peer qp", Integer.toString(peer.address().qpn()));
            details.put("packet bytes", Integer.toString(claimedPayloadBytes() + Packet.OVERHEAD_BYTES));
        }
        details.put("completion events", nic.completions().hasEvents() ? "yes" : "no");
        return details;
    }

    @Override
    public long claim() {
        forgetClaim();
        if (!gate.admit()) {
            return 0;
        }
        if (state != State.CONNECTED || !window.allowsData()) {
            return gate.refuse(Result.PARK);
        }
        Result lack = lackOfEntry();
        if (lack != null) {
            return gate.refuse(lack);
        }
        claimedSlot = nic.sendSlots().acquire();
        if (claimedSlot == SlotPool.NONE) {
            counters().increment(Counter.BUFFER_STALLS);
            return gate.refuse(Result.STOP);
        }
        return nic.sendSlots().pool().address(claimedSlot) + Packet.HEADER_BYTES;
    }

    @Override
    public int claimedPayloadBytes() {
        return Math.min(local.packetBytes(), peer().address().packetBytes()) - Packet.OVERHEAD_BYTES;
    }

    @Override
    public long claimHeader() {
        forgetClaim();
        headerWanted = !maySendHeader();
        return headerWanted ? 0 : queue.scratch() + Packet.HEADER_BYTES;
    }

    @Override
    public void commit(int payloadBytes) {
        if (claimedSlot == SlotPool.NONE) {
            window.sendHeader(queue.scratch());
        } else if (payloadBytes == 0) {
            window.sendHeader(nic.sendSlots().pool().address(claimedSlot));
            forgetClaim();
        } else {
            int slot = claimedSlot;
            claimedSlot = SlotPool.NONE;
            window.sendData(slot, payloadBytes);
            gate.onCommit();
        }
    }

    @Override
    public void commitByReference(long address, int length, int key, ReferenceCounted pin, ReferenceCounted buffer) {
        window.sendByReference(nic.sendSlots().pool().address(claimedSlot), address, length, key, pin, buffer);
        forgetClaim();
        gate.onCommit();
    }

    @Override
    public void flush() {
        forgetClaim();
        queue.flush();
    }

    @Override
    public void onPeerReceived(long position) {
        window.onPeerReceived(position);
        pending.unpark();
    }

    @Override
    public Registrar registrar() {
        return nic.device();
    }

    @Override
    public boolean canRead() {
        return bothCan(SrdAddress.READ);
    }

    @Override
    public boolean canWrite() {
        return bothCan(SrdAddress.WRITE);
    }

    @Override
    public @Nullable ByteBuf takePayload() {
        return lentPayload == 0 ? null : driver.receives().take(lentPayload, lentPayloadBytes);
    }

    @Override
    public void start(Transfer transfer) {
        if (state != State.CONNECTED) {
            transfer.completion().onComplete(whyStopped());
        } else if (transfer.write() ? canWrite() : canRead()) {
            channel.write(new TransferOperation(this, driver, transfer), channel.voidPromise());
        } else {
            String what = nic.name() + " or its peer cannot do RDMA " + (transfer.write() ? "WRITE" : "READ");
            transfer.completion()
                    .onComplete(new LaneException(Reason.OTHER, what + "; use a newer instance type and rdma-core"));
        }
    }

    @Override
    public void close() {
        if (isClosed()) {
            return;
        }
        flush();
        state = State.DRAINING;
        nic.loop().hold();
        nic.loop().schedule(drain, DRAIN_NS);
        channel.close();
        window.close();
        if (posted == 0) {
            dispose();
        }
    }

    /** Takes a packet with this endpoint's id, and returns false if the endpoint is past caring. */
    boolean receive(Packet packet) {
        if (isClosed() || (failure != null && failure.reason() == Reason.PROTOCOL)) {
            return false;
        }
        try {
            packet.check();
            receiving = packet.address();
            channel.pipeline().fireChannelRead(packet);
        } catch (LaneException e) {
            fail(e);
        }
        return true;
    }

    /** Takes the next frame in sequence. */
    void deliver(Packet packet) {
        // A packet that was reordered is a copy, which is not worth giving away.
        lentPayload = packet.address() == receiving ? packet.address() + Packet.OVERHEAD_BYTES : 0;
        lentPayloadBytes = packet.length() - Packet.OVERHEAD_BYTES;
        owner.onFrame(this, packet.body(), packet.bodyBytes());
        lentPayload = 0;
    }

    void sendControl(ControlMessage message) {
        queue.sendControl(() -> {
            if (isWorking()) {
                window.sendControl(message);
            }
        });
    }

    void fail(LaneException cause) {
        if (isWorking()) {
            state = State.FAILED;
            failure = cause;
            owner.onFailed(this, cause);
        }
    }

    LaneException whyStopped() {
        return failure != null ? failure : new LaneException(Reason.OTHER, nic.name() + ": the SRD link is not open");
    }

    boolean isWorking() {
        return state == State.NEW || state == State.CONNECTED;
    }

    boolean isWithinShare() {
        return postedShared < queue.share();
    }

    /** Returns whose lack keeps new data from the send queue, or null if it may take an entry. */
    @Nullable
    Result lackOfEntry() {
        boolean room = queue.hasRoom(false);
        if (room && host.admit()) {
            return null;
        }
        counters().increment(Counter.SEND_SLOT_STALLS);
        return room ? Result.PARK : Result.STOP;
    }

    /** For what waits with {@link #awaitRoom}, not in the arbiter. */
    boolean hasRoom(boolean mayUseReserve) {
        return queue.hasRoom(mayUseReserve) && host.hasRoom(queue.free(mayUseReserve));
    }

    LinkOwner owner() {
        return owner;
    }

    Peer peer() {
        return Objects.requireNonNull(peer);
    }

    void unpark() {
        pending.unpark();
    }

    /** Asks for {@link #onRoom} after the next poll that finds something. */
    void awaitRoom() {
        if (!awaitingRoom && isWorking()) {
            awaitingRoom = true;
            queue.await(waiter);
        }
    }

    void onWorkPosted(boolean header) {
        posted++;
        host.take();
        postedShared += header ? 0 : 1;
    }

    void onWorkDone(boolean header) {
        posted--;
        host.giveBack(1);
        postedShared -= header ? 0 : 1;
        if (!isClosed()) {
            pending.unpark();
            if (headerWanted || window.hasRefused()) {
                awaitRoom();
            }
        } else if (posted == 0) {
            dispose();
        }
    }

    /** Learns the peer, from wireup or from its control request, whichever is first. The other must agree. */
    private void meet(SrdAddress address) throws LaneException {
        if (peer == null) {
            try {
                peer = new Peer(address, EfaAddressHandle.acquire(nic.device(), address.gid()));
                host.join(address.gid());
            } catch (ErrnoException e) {
                throw SrdErrors.addressHandle(nic.name(), address, e);
            }
        } else if (!peer.address().equals(address)) {
            throw new LaneException(
                    Reason.PROTOCOL,
                    nic.name() + ": the peer's control request and its wireup give different addresses (" + address
                            + ", " + peer.address() + "); check that both ends run compatible releases");
        }
    }

    private boolean maySendHeader() {
        if (state != State.CONNECTED || !window.allowsHeader()) {
            return false;
        }
        boolean room = hasRoom(true);
        if (!room) {
            awaitRoom();
        }
        return room;
    }

    private void onRoom() {
        awaitingRoom = false;
        window.resend();
        if (headerWanted && maySendHeader()) {
            headerWanted = false;
            onWritable();
        }
    }

    private void onWritable() {
        if (state == State.CONNECTED) {
            owner.onWritable(this);
        }
    }

    private boolean bothCan(int capability) {
        return peer != null && (local.capabilities() & peer.address().capabilities() & capability) != 0;
    }

    private boolean isClosed() {
        return state == State.DRAINING || state == State.CLOSED;
    }

    private void forgetClaim() {
        if (claimedSlot != SlotPool.NONE) {
            nic.sendSlots().release(claimedSlot);
            claimedSlot = SlotPool.NONE;
        }
    }

    private void dispose() {
        if (peer != null) {
            peer.handle().release();
            host.leave();
        }
        driver.forget(local.endpointId());
        endDrain();
    }

    private void endDrain() {
        if (state == State.DRAINING) {
            state = State.CLOSED;
            drain.cancel();
            nic.loop().release();
            driver.release();
        }
    }
}
