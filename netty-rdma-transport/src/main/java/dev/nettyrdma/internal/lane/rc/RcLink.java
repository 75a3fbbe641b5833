package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.NicLink;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.lane.nic.PinnedPages;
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
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * A link on an RC queue pair of its own. If the queue pair draws on a shared receive queue, it is destroyed in steps:
 * error state, last-WQE event, poll, destroy. In any other order mlx5 discards its completions, and with them the
 * receive buffers that they would have returned.
 */
final class RcLink extends NicLink<SentFrame> {
    private static final Logger LOG = System.getLogger(RcLink.class.getName());
    private static final int MAX_READ_DEPTH = 16;
    /** A probe fills packets of the largest MTU, so that a path which carries less fails before it has a stream. */
    private static final int PROBE_BYTES = 8192;

    /** Frames of this size are each signalled, so that their completions show the path's rate. */
    private static final int SIGNALLED_BYTES = 16 * 1024;

    /** What another thread is doing to the queue pair. */
    private enum Step {
        NONE,
        CONNECTING,
        /** The move to the error state is waiting among the slow calls, or running. */
        STOPPING,
        DESTROYING,
        DESTROYED
    }

    private record PeerProcess(Gid gid, int process) {}

    final SendQueue sendQueue;
    final RcQueues queues;

    private final RcNic nic;
    private final QueuePair queuePair;
    private final RcAddress address;
    private final UdpSourcePortHandler.Setup sourcePort = new UdpSourcePortHandler.Setup();
    private final Task finishTeardown = new Task(this::finishTeardown);
    private final int inlineBytes;

    private @Nullable RcAddress peer;
    private Step step = Step.NONE;

    private int maxPayloadBytes;
    private boolean lastWqeReached;

    @SuppressWarnings("NullAway") // The parts only store this, and call it once the loop turns.
    RcLink(RcLane lane, RcNic nic, LinkOwner owner, Path path, List<Gid> ports, RcQueues queues) {
        super(
                nic,
                owner,
                path,
                ports,
                Objects.requireNonNullElseGet(queues.ownReceives(), nic::sharedReceives),
                queues.queuePair().number(),
                0);
        this.queues = queues;

        this.nic = nic;
        queuePair = queues.queuePair();
        DeviceLimits limits = nic.device.limits();
        address = new RcAddress(
                path.gid().type(),
                NicSettings.mtuCode(owner.settings(), path.port()),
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

    RcLink start() {
        if (queues.ownReceives() != null) {
            queues.ownReceives().fill();
        }
        return this;
    }

    @Override
    public byte[] address() {
        return withTail(address.toBytes());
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
        onPeerAddress(other.gid(), peerAddress, RcAddress.BYTES);
        int slotBytes = Math.min(other.slotBytes(), address.slotBytes());
        maxPayloadBytes = (int) Math.min(slotBytes, path.port().maxMessageBytes()) - Frame.HEADER_BYTES;
        joinDestination(new PeerProcess(other.gid(), other.process()));
        step = Step.CONNECTING;
        nic.slow
                .anyTime(() -> {
                    try {
                        ReliableConnection.connect(queuePair, route, responder, requester);
                        sourcePort.callDriver.run();
                        return Optional.<LaneException>empty();
                    } catch (ErrnoException e) {
                        return Optional.of(RcFailures.connection(path, other, e));
                    }
                })
                .thenAccept(failure -> onConnectDone(failure.orElse(null)));
    }

    @Override
    public int claimedPayloadBytes() {
        return maxPayloadBytes;
    }

    @Override
    public void onBadPath() {
        sourcePort.bad = true;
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
    public long maxTransferBytes() {
        return path.port().maxMessageBytes();
    }

    @Override
    public Map<String, String> details() {
        Map<String, String> details = new LinkedHashMap<>();
        details.put("device", nic.name());
        details.put("port", Integer.toString(path.port().number()));
        details.put("gidIndex", Integer.toString(path.gid().index()));
        details.put("gid", address.gid().toString());
        details.put(
                "mtu",
                Integer.toString(
                        128 << (peer == null ? address.mtuCode() : Math.min(address.mtuCode(), peer.mtuCode()))));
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
        if (provesPath(header) && !isPeerOfFirstRelease() && sendFullProbe(header)) {
            return;
        }
        PinnedPages registered = queues.headers();
        long copy = registered == null
                ? nic.headers.address() + (long) nic.sendChain.size() * Frame.HEADER_BYTES
                : registered.address() + (long) sendQueue.nextPlace() * Frame.HEADER_BYTES;
        Mem.copy(header, copy, Frame.HEADER_BYTES);
        sendQueue
                .add(null, SendChain.SEND, registered == null ? SendChain.INLINE : 0)
                .segment(
                        copy,
                        Frame.HEADER_BYTES,
                        registered == null ? 0 : registered.registration().localKey());
    }

    private static boolean provesPath(long header) {
        int type = Frame.type(header);
        // Only the stream that builds a trunk has id 0.
        return type == Frame.PING || type == Frame.PONG || (type == Frame.PROBE && Frame.stream(header) == 0);
    }

    /** Returns false if the budget has no room for a send slot. */
    private boolean sendFullProbe(long header) {
        long slot = nic.sendSlots.claimOrGrow();
        if (slot == 0) {
            return false;
        }
        int length = Math.min(PROBE_BYTES, maxPayloadBytes);
        Frame.write(
                slot,
                Frame.type(header),
                Frame.flags(header),
                length,
                Frame.position(header),
                Frame.received(header),
                Frame.limit(header));
        // The slot still holds another connection's bytes.
        Mem.segment(slot + Frame.HEADER_BYTES, length).fill((byte) 0);
        SentFrame frame = frames.newFrame();
        frames.takeSlot(frame, slot);
        sendQueue
                .add(frame, SendChain.SEND, 0)
                .segment(slot, Frame.HEADER_BYTES + length, nic.sendSlots.key(frame.slot));
        return true;
    }

    @Override
    protected void send(SentFrame frame, long header) {
        boolean inline = frame.length <= inlineBytes;
        sendQueue
                .add(frame, SendChain.SEND, inline ? SendChain.INLINE : flagsOf(frame))
                .segment(header, Frame.HEADER_BYTES + frame.length, nic.sendSlots.key(frame.slot));
        if (inline) {
            nic.counters.increment(Counter.INLINE_SENDS);
        }
    }

    @Override
    protected void sendByReference(SentFrame frame, long header, int localKey) {
        frames.takeSlot(frame, header);
        SendChain chain = sendQueue.add(frame, SendChain.SEND, flagsOf(frame));
        chain.segment(header, Frame.HEADER_BYTES, nic.sendSlots.key(frame.slot));
        chain.segment(frame.payload, frame.length, localKey);
    }

    @Override
    protected void post(TransferOperation operation) {
        Transfer transfer = operation.transfer;

        int opcode = transfer.write() ? SendChain.RDMA_WRITE : SendChain.RDMA_READ;
        SendChain chain = sendQueue.add(operation, opcode, SendChain.SIGNALED);
        chain.segment(transfer.localAddress(), transfer.length(), transfer.localKey());
        chain.remoteMemory(transfer.remoteAddress(), transfer.remoteKey());
        sendQueue.post();
    }

    @Override
    protected void onStopped(@Nullable LaneException cause) {
        sendQueue.dropUnposted();
    }

    @Override
    protected void startTeardown() {
        if (queues.ownReceives() != null) {
            queues.ownReceives().stop();
        }
        // A queue pair that was never ready to receive, or has receives of its own, holds none of the shared ones.
        lastWqeReached |= peer == null || queues.ownReceives() != null;
        if (step != Step.CONNECTING) {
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
        // The kernel bounds these calls, whose end restarts the timer.
        if (step == Step.NONE) {
            nic.execute(() -> {
                if (!lastWqeReached) {
                    abandon("no last-WQE event for queue pair " + queuePair.number());
                }
            });
        }
    }

    private static int flagsOf(SentFrame frame) {
        return frame.length >= SIGNALLED_BYTES ? SendChain.SIGNALED : 0;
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
        if (isClosed() && step != Step.CONNECTING) {
            nic.loop.defer(finishTeardown);
        }
    }

    /** Destroys the queue pair of a closed link here and now, unless that has been done. */
    void destroy() {
        if (step != Step.DESTROYED) {
            step = Step.DESTROYED;
            finishTeardown.cancel();
            queuePair.close();
            sendQueue.onDestroyed();
            nic.runSlowly(Executors.callable(queues::closeBuffers), (_, _) -> nic.onQueuePairGone());
            dispose();
        }
    }

    private void onConnectDone(@Nullable LaneException failure) {
        if (!finishStep(Step.CONNECTING)) {
            return;
        }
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
        if (lastWqeReached) {
            onLastWqe();
            return;
        }
        step = Step.STOPPING;
        nic.runSlowly(
                () -> {
                    queuePair.toError();
                    return true;
                },
                (_, failure) -> {
                    if (!finishStep(Step.STOPPING)) {
                        return;
                    }
                    if (failure != null) {
                        abandon(String.valueOf(failure.getMessage()));
                    } else if (!lastWqeReached) {
                        restartDrainTimer();
                    }
                });
    }

    /** Returns false if the teardown has got past that step meanwhile. */
    private boolean finishStep(Step done) {
        boolean current = step == done;
        if (current) {
            step = Step.NONE;
        }
        return current;
    }

    /** Goes on without the last-WQE event. A receive buffer may be lost, so later links get a new receive queue. */
    private void abandon(String why) {
        LOG.log(Level.DEBUG, () -> nic.name() + ": " + why);
        nic.retire();
        onLastWqe();
    }

    private void finishTeardown() {
        if (step != Step.DESTROYING && step != Step.DESTROYED) {
            step = Step.DESTROYING;
            nic.drain();
            nic.runSlowly(Executors.callable(queuePair::close), (_, _) -> {
                // Other drivers leave the last completions behind, and the queue pair's number may be used again.
                nic.drain();
                destroy();
            });
        }
    }
}
