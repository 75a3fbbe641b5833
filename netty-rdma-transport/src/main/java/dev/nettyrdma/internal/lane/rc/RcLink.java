package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicLink;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.lane.nic.SentFrame;
import dev.nettyrdma.internal.lane.nic.TransferOperation;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.AsyncEvents.Event;
import dev.nettyrdma.internal.verbs.DeviceLimits;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Mlx5;
import dev.nettyrdma.internal.verbs.PortInfo.GidType;
import dev.nettyrdma.internal.verbs.QueuePair;
import dev.nettyrdma.internal.verbs.ReliableConnection;
import dev.nettyrdma.internal.verbs.ReliableConnection.Requester;
import dev.nettyrdma.internal.verbs.ReliableConnection.Responder;
import dev.nettyrdma.internal.verbs.ReliableConnection.Route;
import dev.nettyrdma.internal.verbs.SendChain;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * A link on an RC queue pair of its own. The queue pair draws on a shared receive queue, so it is destroyed in steps:
 * error state, last-WQE event, poll, destroy. In any other order mlx5 discards its completions, and with them the
 * receive buffers that they would have returned.
 */
final class RcLink extends NicLink<SentFrame> {
    private static final Logger LOG = System.getLogger(RcLink.class.getName());
    private static final int MAX_READ_DEPTH = 16;

    private record PeerProcess(Gid gid, int process) {}

    final SendQueue sendQueue;
    private final RcLane lane;
    private final RcNic nic;
    private final QueuePair queuePair;
    private final RcAddress address;
    private final UdpSourcePortHandler.Setup sourcePort = new UdpSourcePortHandler.Setup();
    private final Task finishTeardown = new Task(this::finishTeardown);
    private final int inlineBytes;

    private @Nullable RcAddress peer;
    /** Set while a connector thread has the queue pair, or is about to. */
    private @Nullable Runnable connectJob;

    private int maxPayloadBytes;
    private boolean lastWqeReached;

    @SuppressWarnings("NullAway") // The parts only store this, and call it once the loop turns.
    RcLink(RcLane lane, RcNic nic, LinkOwner owner, Path path, QueuePair queuePair) {
        super(nic, owner, path, queuePair.number(), 0);
        this.lane = lane;
        this.nic = nic;
        this.queuePair = queuePair;
        DeviceLimits limits = nic.device.limits();
        address = new RcAddress(
                path.gid().type(),
                path.port().mtuCode(),
                Math.min(MAX_READ_DEPTH, Math.min(limits.maxReadsIn(), limits.maxReadsOut())),
                queuePair.number(),
                ThreadLocalRandom.current().nextInt(RcAddress.MAX_24_BITS + 1),
                nic.sizes.slotBytes(),
                path.port().lid(),
                path.port().needsGlobalRoute(),
                lane.process,
                path.gid().gid());
        sendQueue = new SendQueue(nic, this, queuePair);
        inlineBytes = Math.min(
                owner.settings().get(NicSettings.INLINE_THRESHOLD), queuePair.maxInlineBytes() - Frame.HEADER_BYTES);
        int portBase = owner.settings().get(NicSettings.UDP_SPORT_BASE);
        if (portBase != 0 && address.gidType() == GidType.ROCE_V2) {
            UdpSourcePortHandler.Driver mlx5 = port -> Mlx5.setUdpSourcePort(nic.device, queuePair, port);
            channel.pipeline().addFirst(new UdpSourcePortHandler(lane.udpPorts, portBase, nic.counters, mlx5));
        }
        queuePair.listen((event, _) -> nic.execute(() -> onEvent(event)));
    }

    @Override
    public byte[] address() {
        return address.toBytes();
    }

    @Override
    public void connect(byte[] peerAddress) throws LaneException {
        RcAddress other = RcAddress.parse(peerAddress);
        if (peer != null || other.gidType() != address.gidType()) {
            throw new LaneException(Reason.PROTOCOL, "the peer's RC address is a repeat, or of another kind of fabric");
        }
        if (!isWorking()) {
            return;
        }
        channel.pipeline().fireUserEventTriggered(sourcePort);
        Settings settings = owner.settings();
        // Within one InfiniBand subnet the LID is enough.
        boolean global = address.gidType() != GidType.INFINIBAND
                || address.needsGlobalRoute()
                || other.needsGlobalRoute()
                || other.gid().high() != address.gid().high();
        Route route = new Route(
                path.port().number(),
                path.gid().index(),
                global,
                other.gid(),
                other.lid(),
                settings.get(NicSettings.SERVICE_LEVEL),
                settings.get(NicSettings.TRAFFIC_CLASS),
                sourcePort.flowLabel);
        Responder responder = new Responder(
                other.queuePair(), other.psn(), Math.min(address.mtuCode(), other.mtuCode()), address.readDepth());
        Requester requester = new Requester(
                address.psn(),
                Math.min(address.readDepth(), other.readDepth()),
                settings.get(NicSettings.RC_TIMEOUT),
                settings.get(NicSettings.RC_RETRY_COUNT),
                settings.get(NicSettings.RC_RNR_RETRY_COUNT));
        peer = other;
        int slotBytes = Math.min(other.slotBytes(), address.slotBytes());
        maxPayloadBytes = (int) Math.min(slotBytes, path.port().maxMessageBytes()) - Frame.HEADER_BYTES;
        joinDestination(new PeerProcess(other.gid(), other.process()));
        connectJob = () -> {
            try {
                ReliableConnection.connect(queuePair, route, responder, requester);
                nic.execute(() -> onConnectDone(null));
            } catch (ErrnoException e) {
                nic.execute(() -> onConnectDone(RcFailures.connection(path, other, e)));
            }
        };
        try {
            lane.connectors.execute(connectJob);
        } catch (OutOfMemoryError noThread) {
            lane.connectors.remove(connectJob);
            connectJob = null;
            throw NicLane.setupFailure(nic.name(), noThread);
        }
    }

    @Override
    public int claimedPayloadBytes() {
        return maxPayloadBytes;
    }

    @Override
    public void flush() {
        sendQueue.post();
    }

    @Override
    public boolean canRead() {
        return address.readDepth() > 0 && peer != null && peer.readDepth() > 0;
    }

    @Override
    public boolean canWrite() {
        return true;
    }

    @Override
    public Map<String, String> details() {
        Map<String, String> details = new LinkedHashMap<>();
        details.put("device", nic.name());
        details.put("port", Integer.toString(path.port().number()));
        details.put("gidIndex", Integer.toString(path.gid().index()));
        details.put("gid", address.gid().toString());
        details.put("gidType", address.gidType().label());
        details.put("queuePair", Integer.toString(address.queuePair()));
        if (peer != null) {
            details.put("peerGid", peer.gid().toString());
            details.put("peerQueuePair", Integer.toString(peer.queuePair()));
        }
        if (address.gidType() == GidType.ROCE_V2) {
            details.put("udpSourcePort", Integer.toString(sourcePort.port));
            details.put("udpSourcePortSetBy", sourcePort.setBy);
        }
        return details;
    }

    @Override
    protected SentFrame newFrame() {
        return new SentFrame(frames);
    }

    @Override
    protected boolean allowsRequest(Kind kind) {
        sendQueue.begin();
        return isWorking() && sendQueue.isWithinShare(kind == Kind.HEADER);
    }

    @Override
    protected void onStall() {
        sendQueue.awaitCompletion();
    }

    @Override
    protected void sendHeader(long header) {
        long copy = nic.headers.address() + (long) nic.sendChain.size() * Frame.HEADER_BYTES;
        Mem.copy(header, copy, Frame.HEADER_BYTES);
        sendQueue.add(null, SendChain.SEND, SendChain.INLINE).segment(copy, Frame.HEADER_BYTES, 0);
    }

    @Override
    protected void send(SentFrame frame, long header) {
        boolean inline = frame.length <= inlineBytes;
        sendQueue
                .add(frame, SendChain.SEND, inline ? SendChain.INLINE : 0)
                .segment(header, Frame.HEADER_BYTES + frame.length, nic.sendSlots.key(frame.slot));
        if (inline) {
            nic.counters.increment(Counter.INLINE_SENDS);
        }
    }

    @Override
    protected void sendByReference(SentFrame frame, long header, int localKey) {
        frames.takeSlot(frame, header);
        SendChain chain = sendQueue.add(frame, SendChain.SEND, 0);
        chain.segment(header, Frame.HEADER_BYTES, nic.sendSlots.key(frame.slot));
        chain.segment(frame.payload, frame.length, localKey);
    }

    @Override
    protected int postPart(TransferOperation operation, long offset) {
        Transfer transfer = operation.transfer;
        int length = (int) Math.min(transfer.length() - offset, path.port().maxMessageBytes());
        int opcode = transfer.write() ? SendChain.RDMA_WRITE : SendChain.RDMA_READ;
        SendChain chain = sendQueue.add(operation, opcode, SendChain.SIGNALED);
        chain.segment(transfer.localAddress() + offset, length, transfer.localKey());
        chain.remoteMemory(transfer.remoteAddress() + offset, transfer.remoteKey());
        sendQueue.post();
        return length;
    }

    @Override
    protected void onStopped(@Nullable LaneException cause) {
        sendQueue.dropUnposted();
        if (cause != null && cause.reason() != Reason.PROTOCOL && owner.isInUse()) {
            nic.notePathFailure(owner);
        }
    }

    @Override
    protected void startTeardown() {
        if (peer == null || (connectJob != null && lane.connectors.remove(connectJob))) {
            // It was never ready to receive.
            destroy();
        } else if (connectJob == null) {
            stopQueuePair();
        }
    }

    @Override
    protected void onDrainTimeout() {
        // After a pause of the JVM the timer is due while the event lies unread. So read the events, and decide only
        // after those that this or another loop has passed on.
        boolean more = true;
        while (more) {
            more = nic.device.events().drain();
        }
        // The kernel bounds a connect, whose end restarts the timer.
        if (connectJob == null) {
            nic.execute(() -> {
                if (!lastWqeReached) {
                    abandon("no last-WQE event for queue pair " + queuePair.number());
                }
            });
        }
    }

    void onReceived(long frame, int length) {
        // Beyond what arrived, the slot holds another link's bytes.
        if (length < Frame.HEADER_BYTES || Frame.length(frame) != length - Frame.HEADER_BYTES) {
            fail(new LaneException(
                    Reason.PROTOCOL, "the peer sent an RC message of " + length + " bytes that is not one frame"));
        } else if (isWorking()) {
            deliver(frame, length, true);
        }
    }

    void onError(int status, int vendorError) {
        if (isWorking()) {
            nic.countFailedCompletion(status);
            fail(RcFailures.completion(path, status, vendorError));
        }
    }

    /** The queue pair takes no more receives; or the device has failed, and will never say so. */
    void onLastWqe() {
        lastWqeReached = true;
        if (isClosed() && connectJob == null) {
            nic.loop.defer(finishTeardown);
        }
    }

    /** Destroys the queue pair of a closed link without waiting. Call once. */
    void destroy() {
        finishTeardown.cancel();
        queuePair.close();
        sendQueue.onDestroyed();
        dispose();
    }

    private void onConnectDone(@Nullable LaneException failure) {
        connectJob = null;
        if (isClosed()) {
            restartDrainTimer();
            stopQueuePair();
        } else if (failure != null) {
            fail(failure);
        } else if (isWorking()) {
            channel.pipeline().fireUserEventTriggered(UdpSourcePortHandler.Signal.READY_TO_SEND);
            onConnected();
        }
    }

    private void onEvent(Event event) {
        if (isWorking()) {
            // Frames that came before the failure count, and a failed completion says more than the event.
            nic.drain();
            fail(RcFailures.event(path, event));
        }
        if (event == Event.QP_LAST_WQE_REACHED) {
            onLastWqe();
        }
    }

    private void stopQueuePair() {
        try {
            if (lastWqeReached) {
                onLastWqe();
            } else {
                queuePair.toError();
            }
        } catch (ErrnoException e) {
            abandon(e.getMessage());
        }
    }

    /** Goes on without the last-WQE event. A receive buffer may be lost, so later links get a new receive queue. */
    private void abandon(String why) {
        LOG.log(Level.DEBUG, () -> nic.name() + ": " + why);
        nic.retire();
        onLastWqe();
    }

    private void finishTeardown() {
        nic.drain();
        queuePair.close();
        // Other drivers leave the last completions behind, and the queue pair's number may be used again.
        nic.drain();
        destroy();
    }
}
