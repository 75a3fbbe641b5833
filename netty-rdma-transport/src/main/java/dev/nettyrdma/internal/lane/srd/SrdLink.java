package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicLink;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.lane.nic.TransferOperation;
import dev.nettyrdma.internal.lane.srd.SendWindow.SentPacket;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.Gid;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/** One endpoint on a loop's shared queue pair. Its pipeline is: control exchange, reordering, pending arbitration. */
final class SrdLink extends NicLink<SentPacket> {
    /** With less, the first links would keep a small pool; this way it runs out, and the arbiter shares it. */
    private static final int MIN_SLOT_SHARE = 4;

    /** The other end, and the address handle that leads there. */
    record Peer(SrdAddress address, long handle) {}

    private final SrdNic nic;
    private final SrdAddress local;
    private final SendWindow window;
    /** Known from wireup or from a control request, before there is a handle for it. */
    private @Nullable SrdAddress peerAddress;

    private @Nullable Peer peer;
    private final CompletableFuture<Void> reachable = new CompletableFuture<>();
    private boolean acquiring;
    /** The packet in the receive slot, while the pipeline has it. */
    private long receiving;

    private boolean peerBrokeProtocol;

    @SuppressWarnings("NullAway") // The parts only store this, and call it once the loop turns.
    SrdLink(SrdNic nic, LinkOwner owner, Path path, List<Gid> ports, SrdAddress local) {
        super(
                nic,
                owner,
                path,
                ports,
                Objects.requireNonNull(nic.sharedReceives()),
                local.endpointId(),
                Packet.HEADER_BYTES);
        this.nic = nic;
        this.local = local;
        window = new SendWindow(this, nic);
        Duration timeout = owner.settings().get(NicSettings.SRD_CONTROL_TIMEOUT);
        channel.pipeline()
                .addLast(new FrameReceiver())
                .addFirst(new ReorderHandler(nic.counters))
                .addFirst(new ControlHandler(nic.loop, nic.counters, local, timeout, this::setPeer))
                .addFirst(new ControlSender());
    }

    @Override
    public byte[] address() {
        return withTail(local.toBytes());
    }

    @Override
    public void connect(byte[] untrusted) throws LaneException {
        if (!isConnecting()) {
            throw whyStopped();
        }
        SrdAddress address = SrdAddress.parse(untrusted);
        setPeer(address);
        onPeerAddress(address.gid(), untrusted, SrdAddress.BYTES);
        whenReachable(() -> {
            channel.pipeline().fireUserEventTriggered(new ControlHandler.Connect(address));
            onConnected();
        });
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
        details.put("completion events", nic.completions.hasEvents() ? "yes" : "no");
        return details;
    }

    @Override
    public int claimedPayloadBytes() {
        return Math.min(local.packetBytes(), peer().address().packetBytes()) - Packet.OVERHEAD_BYTES;
    }

    @Override
    public void flush() {
        nic.sendQueue.flush();
    }

    @Override
    public boolean canRead() {
        return peerAddress != null
                && bothCan(SrdAddress.READ)
                && ((local.capabilities() ^ peerAddress.capabilities()) & SrdAddress.FIRST_GENERATION) == 0;
    }

    @Override
    public boolean canWrite() {
        return bothCan(SrdAddress.WRITE);
    }

    @Override
    public long maxTransferBytes() {
        return nic.limits.maxRdmaBytes();
    }

    @Override
    protected SentPacket newFrame() {
        return new SentPacket(frames);
    }

    @Override
    protected boolean allowsRequest(Kind kind) {
        boolean header = kind == Kind.HEADER;
        return window.allowsRequest(header) && (kind == Kind.TRANSFER || window.allowsPacket(header));
    }

    /** At least a whole turn, or a link that comes late to an emptying pool is cut short in every round. */
    @Override
    protected int slotShare() {
        return Math.max(super.slotShare(), Math.max(nic.arbiter.quota(), MIN_SLOT_SHARE));
    }

    @Override
    protected void sendHeader(long header) {
        window.send(frames.newFrame(), header);
    }

    @Override
    protected void send(SentPacket frame, long header) {
        window.send(frame, header);
    }

    @Override
    protected void sendByReference(SentPacket frame, long header, int localKey) {
        window.send(frame, header);
        nic.sendChain.segment(frame.payload, frame.length, localKey);
    }

    @Override
    protected void post(TransferOperation operation) {
        window.transfer(operation);
    }

    @Override
    protected void resend() {
        window.resend();
    }

    @Override
    protected void onStopped(@Nullable LaneException cause) {
        peerBrokeProtocol = cause != null && cause.reason() == Reason.PROTOCOL;
    }

    @Override
    protected void startTeardown() {
        window.close();
        disposeIfDone();
        // Other links' requests share the chain, so this link's cannot be taken out of it.
        flush();
    }

    /** A request on a shared queue pair cannot be cancelled. */
    @Override
    protected void onDrainTimeout() {
        stopDraining();
    }

    /** Takes a packet with this endpoint's id, and returns false if the endpoint takes no more. */
    boolean receive(Packet packet) {
        if (isClosed() || peerBrokeProtocol) {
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

    Peer peer() {
        return Objects.requireNonNull(peer);
    }

    void disposeIfDone() {
        if (isClosed() && window.isIdle() && !acquiring) {
            if (peer != null) {
                Gid gid = peer.address().gid();
                nic.runSlowly(
                        Executors.callable(() -> nic.device.addressHandles().release(gid)), (_, _) -> {});
            }
            dispose();
        }
    }

    /** Learns the peer, from wireup or from its control request, whichever is first. The other must agree. */
    private void setPeer(SrdAddress address) throws LaneException {
        if (peerAddress == null) {
            peerAddress = address;
            acquiring = true;
            nic.runSlowly(
                    () -> nic.device.addressHandles().acquire(address.gid()),
                    (handle, failure) -> onHandle(address, handle, failure));
        } else if (!peerAddress.equals(address)) {
            throw new LaneException(
                    Reason.PROTOCOL,
                    nic.name() + ": the peer's control request and its wireup give different addresses (" + address
                            + ", " + peerAddress + "); check that both ends run compatible releases");
        }
    }

    private void onHandle(SrdAddress address, Long handle, @Nullable Throwable failure) {
        acquiring = false;
        if (failure == null) {
            peer = new Peer(address, handle);
            joinDestination(address.gid());
            reachable.complete(null);
        } else {
            fail(
                    failure instanceof ErrnoException e
                            ? SrdErrors.addressHandle(nic.name(), address, e)
                            : NicLane.setupFailure(nic.name(), failure));
        }
        disposeIfDone();
    }

    private void whenReachable(Runnable action) {
        reachable.thenRun(() -> {
            if (isWorking()) {
                action.run();
            }
        });
    }

    private boolean bothCan(int capability) {
        return peerAddress != null && (local.capabilities() & peerAddress.capabilities() & capability) != 0;
    }

    /** The pipeline's first handler: it posts what the control handler writes. */
    private final class ControlSender extends ChannelOutboundHandlerAdapter {
        @Override
        public void write(ChannelHandlerContext ctx, Object message, ChannelPromise promise) {
            whenReachable(() -> nic.capacity.sendControl(() -> {
                if (isWorking()) {
                    window.sendControl((ControlMessage) message);
                }
            }));
            promise.trySuccess();
        }

        @Override
        public void flush(ChannelHandlerContext ctx) {}
    }

    /** The pipeline's last handler: it gets the frames in sequence. */
    private final class FrameReceiver extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            Packet packet = (Packet) message;
            if (packet.type() == Packet.FRAME) {
                // A packet that was reordered is a copy.
                deliver(packet.body(), packet.bodyBytes(), packet.address() == receiving);
            } else {
                // The control handler has finished and left, so this is a repeat.
                nic.counters.increment(Counter.CONTROL_DROPS);
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            onException(cause);
        }
    }
}
