package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/** A link with all the freedom that the interface allows: any frame size, few slots, delay, stalls, and loss when it breaks. */
final class FakeLink implements Link, DirectAccess, World.Actor {
    private static final int MAX_FRAME_BYTES = Frame.HEADER_BYTES + (1 << 14) + 64;
    private static final long OUT = Arena.global().allocate(2 * MAX_FRAME_BYTES).address();
    private static final long IN = OUT + MAX_FRAME_BYTES;

    @SuppressWarnings("ArrayRecordComponent")
    private record Held(int stream, int type, long position, byte[] frame) {
        int payloadBytes() {
            return frame.length - Frame.HEADER_BYTES;
        }
    }

    final FakeDevice device;

    private final FakeFabric fabric;
    private final World world;
    private final Lane lane;
    private final LinkOwner owner;
    private final FakeLoop loop;
    private final int id;
    private final int payloadBytes;
    private final int slots;
    private final ArrayDeque<byte[]> committed = new ArrayDeque<>();
    private final ArrayDeque<byte[]> flying = new ArrayDeque<>();
    private final ArrayDeque<Held> held = new ArrayDeque<>();
    private final List<Transfer> transfers = new ArrayList<>();
    private FakeLink peer;
    private long stalledUntilNs;
    private ByteBuf lendable;
    private boolean connecting;
    private boolean refused;
    private boolean broken;
    private boolean failurePending;
    private boolean inCallback;
    boolean closed;

    FakeLink(FakeFabric fabric, Lane lane, FakeDevice device, LinkOwner owner, int id) {
        this.device = device;
        this.fabric = fabric;
        this.lane = lane;
        this.owner = owner;
        this.id = id;
        world = fabric.world;
        loop = fabric.loops.apply(owner.loop());
        payloadBytes = world.oneIn(10) ? 7 + world.size(5) : 64 + world.size(14);
        slots = world.size(5);
    }

    /** Nothing more crosses. This end may be told at once; otherwise an end finds out when it sends. */
    void breakCable() {
        broken = true;
        failurePending = world.oneIn(2);
        if (peer != null) {
            peer.broken = true;
        }
    }

    /** Nothing crosses until then, in this direction or in both, and no end is told. */
    void stallUntil(long untilNs) {
        stalledUntilNs = untilNs;
        if (peer != null && !world.oneIn(4)) {
            peer.stalledUntilNs = untilNs;
        }
        world.after(untilNs - world.nowNs, () -> {});
    }

    private boolean isStalled() {
        return world.nowNs
                < Math.max(stalledUntilNs, Math.max(device.darkUntilNs, peer == null ? 0 : peer.device.darkUntilNs));
    }

    @Override
    public boolean hasWork() {
        if (closed && flying.isEmpty() && transfers.isEmpty()) {
            return false;
        }
        if (isStalled()) {
            // Closing a queue pair takes its requests back.
            return closed && lane == Lane.RC && !transfers.isEmpty();
        }
        return !flying.isEmpty() || !transfers.isEmpty() || connecting || failurePending || refused;
    }

    @Override
    public void step() {
        if (!transfers.isEmpty() && (isStalled() || world.oneIn(2))) {
            finish(transfers.remove(world.random.nextInt(transfers.size())));
        } else if (!flying.isEmpty() && !world.oneIn(4)) {
            deliver(flying.remove());
        } else if (!closed && connecting) {
            connecting = false;
            call(() -> owner.onConnected());
        } else if (!closed && failurePending) {
            failurePending = false;
            call(() -> owner.onFailed(new LaneException(Reason.COMPLETION, "the cable broke on purpose")));
        } else if (!closed && refused && flying.size() < slots) {
            refused = false;
            call(() -> owner.onWritable());
        }
    }

    private void deliver(byte[] frame) {
        // An SRD device takes packets for an endpoint that has closed, and its sender hears of no fault.
        if (broken || (peer.closed && lane == Lane.RC)) {
            broken = true;
            failurePending = true;
            return;
        }
        call(() -> {
            owner.onWaitEnded();
            owner.onFrameDone(frame.length - Frame.HEADER_BYTES);
        });
        if (peer.closed) {
            return;
        }
        byte[] arriving = frame.clone();
        if (fabric.corruptOneIn > 0 && world.oneIn(fabric.corruptOneIn)) {
            Corruption.apply(world, arriving, 0, arriving.length);
        }
        ByteBuf slot = fabric.receiveSlots.directBuffer(arriving.length).writeBytes(arriving);
        peer.lendable = slot;
        peer.call(() -> peer.owner.onFrame(Buffers.address(slot), arriving.length));
        peer.lendable = null;
        slot.release();
    }

    private void finish(Transfer transfer) {
        int access = transfer.write() ? Registrar.REMOTE_WRITE : Registrar.REMOTE_READ;
        boolean intact = !closed && !broken && !peer.closed;
        boolean works =
                intact && peer.device.admits(transfer.remoteKey(), transfer.remoteAddress(), transfer.length(), access);
        fabric.refusedKeys += intact && !works ? 1 : 0;
        if (!device.admits(transfer.localKey(), transfer.localAddress(), transfer.length(), Registrar.LOCAL_READ)) {
            throw new AssertionError("local memory was deregistered under a transfer");
        }
        if (works && transfer.write()) {
            Mem.copy(transfer.localAddress(), transfer.remoteAddress(), transfer.length());
        } else if (works) {
            Mem.copy(transfer.remoteAddress(), transfer.localAddress(), transfer.length());
        }
        if (!intact && transfer.write()) {
            landLater(transfer);
        }
        call(() -> {
            if (!intact) {
                owner.onFailed(new LaneException(Reason.COMPLETION, "flushed"));
            }
            owner.onWaitEnded();
            transfer.completion().onComplete(works ? null : new LaneException(Reason.COMPLETION, "flushed"));
        });
    }

    /** Only a dead key stops the packets of a failed write, which may be anywhere in the network. */
    private void landLater(Transfer transfer) {
        byte[] packets = new byte[transfer.length()];
        Mem.copy(transfer.localAddress(), packets, 0, packets.length);
        world.latePackets.add(() -> {
            fabric.lateWrites++;
            if (peer.device.admits(
                    transfer.remoteKey(), transfer.remoteAddress(), packets.length, Registrar.REMOTE_WRITE)) {
                Mem.copy(packets, 0, transfer.remoteAddress(), packets.length);
            }
        });
        world.after(world.size(27), world.latePackets.getLast());
    }

    private void call(Runnable callback) {
        inCallback = true;
        loop.run(callback);
        inCallback = false;
    }

    @Override
    public Lane lane() {
        return lane;
    }

    @Override
    public Counters counters() {
        return loop.loop.stats().of(lane, device.device());
    }

    @Override
    public byte[] address() {
        return ByteBuffer.allocate(Integer.BYTES).putInt(id).array();
    }

    @Override
    public void connect(byte[] peerAddress) throws LaneException {
        fabric.maybeFail("connect");
        int peerId = peerAddress.length == Integer.BYTES
                ? ByteBuffer.wrap(peerAddress).getInt()
                : -1;
        if (peerId < 0 || peerId >= fabric.links.size() || fabric.links.get(peerId).owner == owner) {
            throw new LaneException(Reason.SETUP, "bad address");
        }
        peer = fabric.links.get(peerId);
        broken |= peer.broken;
        connecting = true;
    }

    @Override
    public boolean needsProof() {
        return true;
    }

    @Override
    public long claim() {
        if (flying.size() + committed.size() >= slots) {
            refused = true;
            return 0;
        }
        while (held.size() > slots) {
            keep(held.remove());
        }
        return OUT;
    }

    @Override
    public int claimedPayloadBytes() {
        return payloadBytes;
    }

    @Override
    public long claimHeader() {
        refused |= flying.size() > slots;
        return flying.size() > slots ? 0 : OUT;
    }

    @Override
    public void commit(int length) {
        if (closed || length > payloadBytes || length != Frame.length(OUT)) {
            throw new AssertionError("a bad commit of " + length + " bytes");
        }
        byte[] frame = new byte[Frame.HEADER_BYTES + length];
        Mem.copy(OUT, frame, 0, frame.length);
        committed.add(frame);
        fabric.sharedFrames += Frame.stream(OUT) != 0 ? 1 : 0;
        if (Frame.isSequenced(Frame.type(OUT))) {
            held.add(new Held(Frame.stream(OUT), Frame.type(OUT), Frame.position(OUT), frame));
        }
    }

    @Override
    public void flush() {
        if (peer != null) {
            flying.addAll(committed);
            committed.forEach(_ -> owner.onWaitBegan());
        }
        committed.clear();
    }

    @Override
    public void onPeerReceived(int stream, long position) {
        held.removeIf(frame -> frame.stream == stream && frame.position + frame.payloadBytes() <= position);
    }

    @Override
    public boolean handBack(int stream) {
        held.stream().filter(frame -> frame.stream == stream).forEach(this::keep);
        forget(stream);
        return true;
    }

    @Override
    public void forget(int stream) {
        held.removeIf(frame -> frame.stream == stream);
    }

    @Override
    public void close() {
        if (closed || inCallback) {
            throw new AssertionError("a link was closed twice, or from its own callback");
        }
        closed = true;
        // What is already on the cable may still arrive.
        for (int lost = world.random.nextInt(flying.size() + 1); lost > 0; lost--) {
            flying.removeLast();
        }
    }

    private void keep(Held frame) {
        Mem.copy(frame.frame, 0, IN, frame.frame.length);
        owner.keep(frame.stream, frame.type, frame.position, IN + Frame.HEADER_BYTES, frame.payloadBytes());
    }

    @Override
    public DirectAccess direct() {
        return this;
    }

    @Override
    public Registrar registrar() {
        return device;
    }

    @Override
    public String port() {
        return device.device();
    }

    @Override
    public <T> CompletableFuture<T> runSlowly(Callable<T> call) {
        return fabric.runSlowly(loop.loop, call);
    }

    @Override
    public KnownMemory knownMemory() {
        return RdmaRuntime.get().knownMemory();
    }

    @Override
    public boolean canRead() {
        return true;
    }

    @Override
    public boolean canWrite() {
        return lane == Lane.RC;
    }

    @Override
    public void commitByReference(long address, int length, int key, ReferenceCounted pin, ReferenceCounted buffer) {
        if (!device.admits(key, address, length, Registrar.LOCAL_READ)) {
            throw new AssertionError("a send from memory that its key does not cover");
        }
        Mem.copy(address, OUT + Frame.HEADER_BYTES, length);
        commit(length);
    }

    @Override
    public ByteBuf takePayload() {
        return lendable == null || world.oneIn(8) ? null : lendable.retain().skipBytes(Frame.HEADER_BYTES);
    }

    @Override
    public long maxTransferBytes() {
        return Integer.MAX_VALUE;
    }

    @Override
    public void start(Transfer transfer) {
        if (fabric.faulty && transfer.write() && world.oneIn(6)) {
            fabric.faults++;
            breakCable();
        }
        transfers.add(transfer);
        owner.onWaitBegan();
    }
}
