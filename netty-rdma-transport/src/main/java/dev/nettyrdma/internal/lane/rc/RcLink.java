package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.lane.nic.Destinations;
import dev.nettyrdma.internal.lane.nic.LoopNics;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.netty.InternalChannel;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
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
import dev.nettyrdma.internal.verbs.WorkCompletion;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.security.SecureRandom;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** One end of a connection on one RC queue pair, from its creation to its destruction. */
final class RcLink implements Link, DirectAccess {
    private static final int MAX_READ_DEPTH = 16;
    /** Random, because process ids repeat across containers. */
    private static final int PROCESS = new SecureRandom().nextInt();

    private record PeerProcess(Gid gid, int process) {}

    private enum State {
        OPEN,
        FAILED,
        /** The owner is gone; the queue pair may not be. */
        CLOSED
    }

    private final LinkOwner owner;
    private final RcDriver driver;
    private final Nic nic;
    private final Path path;
    private final UdpSourcePortHandler.Setup sourcePort = new UdpSourcePortHandler.Setup();
    private final QueuePair queuePair;
    private final RcAddress address;
    private final InternalChannel channel;
    private final Destinations.Member peerProcess;
    private final RcSender sender;
    private final RcTeardown teardown;
    private State state = State.OPEN;
    private @Nullable RcAddress peer;
    /** Set while another thread has the queue pair. */
    private @Nullable Runnable connectJob;

    private boolean holdsLoop;
    private long currentFrame;
    private int currentLength;

    RcLink(LinkOwner owner, RcDriver driver, Path path) throws LaneException {
        this.owner = owner;
        this.driver = driver;
        this.path = path;
        nic = driver.nic();
        DeviceLimits limits = nic.device().limits();
        int depth = driver.sendDepth();
        int portBase = owner.settings().get(NicSettings.UDP_SPORT_BASE);
        queuePair = createQueuePair(
                depth + SendQueue.HEADER_RESERVE, owner.settings().get(NicSettings.INLINE_THRESHOLD));
        address = new RcAddress(
                path.gid().type(),
                path.port().mtuCode(),
                Math.min(MAX_READ_DEPTH, Math.min(limits.maxReadsIn(), limits.maxReadsOut())),
                queuePair.number(),
                ThreadLocalRandom.current().nextInt(RcAddress.MAX_24_BITS + 1),
                nic.sizes().slotBytes(),
                path.port().lid(),
                path.port().needsGlobalRoute(),
                PROCESS,
                path.gid().gid());
        channel = InternalChannel.open();
        peerProcess = driver.sendPath().destinations().newMember(this::unpark);
        SendQueue queue = new SendQueue(
                nic, driver.sendPath(), peerProcess, queuePair, depth, errno -> fail(RcFailures.post(path, errno)));
        sender = new RcSender(owner, driver, queue, channel, () -> owner.onWritable(this));
        if (portBase != 0 && address.gidType() == GidType.ROCE_V2) {
            UdpSourcePortHandler.Driver mlx5 = port -> Mlx5.setUdpSourcePort(nic.device(), queuePair, port);
            channel.pipeline().addFirst(new UdpSourcePortHandler(UdpPorts.PROCESS, portBase, nic.counters(), mlx5));
        }
        teardown = new RcTeardown(nic, queuePair, this::onDestroyed);
        driver.add(queuePair.number(), this);
    }

    @Override
    public Lane lane() {
        return Lane.RC;
    }

    @Override
    public Counters counters() {
        return nic.counters();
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
        if (state != State.OPEN) {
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
                port(),
                path.gid().index(),
                global,
                other.gid(),
                other.lid(),
                settings.get(NicSettings.SERVICE_LEVEL),
                settings.get(NicSettings.TRAFFIC_CLASS),
                sourcePort.flowLabel());
        Responder responder = new Responder(
                other.queuePair(), other.psn(), Math.min(address.mtuCode(), other.mtuCode()), address.readDepth());
        Requester requester = new Requester(
                address.psn(),
                Math.min(address.readDepth(), other.readDepth()),
                settings.get(NicSettings.RC_TIMEOUT),
                settings.get(NicSettings.RC_RETRY_COUNT),
                settings.get(NicSettings.RC_RNR_RETRY_COUNT));
        peer = other;
        peerProcess.join(new PeerProcess(other.gid(), other.process()));
        try {
            connectJob =
                    new RcConnector(nic, queuePair, route, responder, requester, e -> onConnectDone(other, e)).start();
        } catch (OutOfMemoryError e) {
            throw LoopNics.setupFailure(nic.name(), e);
        }
    }

    @Override
    public boolean needsProof() {
        return true;
    }

    @Override
    public long claim() {
        return sender.claim();
    }

    @Override
    public int claimedPayloadBytes() {
        return sender.claimedPayloadBytes();
    }

    @Override
    public long claimHeader() {
        return sender.claimHeader();
    }

    @Override
    public void commit(int payloadBytes) {
        sender.commit(payloadBytes);
    }

    @Override
    public void flush() {
        sender.flush();
    }

    @Override
    public void onPeerReceived(long position) {
        sender.onPeerReceived(position);
    }

    @Override
    public DirectAccess direct() {
        return this;
    }

    @Override
    public Registrar registrar() {
        return nic.device();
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
    public void commitByReference(long from, int length, int localKey, ReferenceCounted pin, ReferenceCounted buffer) {
        sender.commitByReference(from, length, localKey, pin, buffer);
    }

    @Override
    public @Nullable ByteBuf takePayload() {
        return driver.receives().take(currentFrame + Frame.HEADER_BYTES, currentLength - Frame.HEADER_BYTES);
    }

    @Override
    public void start(Transfer transfer) {
        sender.transfer(transfer);
    }

    @Override
    public Map<String, String> details() {
        Map<String, String> details = new LinkedHashMap<>();
        details.put("device", nic.name());
        details.put("port", Integer.toString(port()));
        details.put("gidIndex", Integer.toString(path.gid().index()));
        details.put("gid", address.gid().toString());
        details.put("gidType", address.gidType().label());
        details.put("queuePair", Integer.toString(address.queuePair()));
        if (peer != null) {
            details.put("peerGid", peer.gid().toString());
            details.put("peerQueuePair", Integer.toString(peer.queuePair()));
        }
        if (address.gidType() == GidType.ROCE_V2) {
            details.put("udpSourcePort", Integer.toString(sourcePort.port()));
            details.put("udpSourcePortSetBy", sourcePort.setBy());
        }
        return details;
    }

    @Override
    public void close() {
        if (state == State.CLOSED) {
            return;
        }
        stop();
        sender.keepAll();
        if (peer == null || (connectJob != null && RcConnector.cancel(connectJob))) {
            teardown.destroyNow();
            return;
        }
        // The kernel bounds a connect, and the teardown has its own timer.
        holdsLoop = true;
        nic.loop().hold();
        if (connectJob == null) {
            teardown.start();
        }
    }

    int port() {
        return path.port().number();
    }

    /** The loop is ending. */
    void abort() {
        stop();
        teardown.destroyNow();
    }

    void onReceived(long frame, int length) {
        if (state != State.OPEN) {
            return;
        }
        // Beyond what arrived, the slot holds another connection's bytes.
        if (length < Frame.HEADER_BYTES || Frame.length(frame) != length - Frame.HEADER_BYTES) {
            fail(new LaneException(
                    Reason.PROTOCOL, "the peer sent an RC message of " + length + " bytes that is not one frame"));
            return;
        }
        currentFrame = frame;
        currentLength = length;
        try {
            owner.onFrame(this, frame, length);
        } catch (RuntimeException | Error e) {
            fail(new LaneException(Reason.OTHER, nic.name() + ": " + e, e));
        }
    }

    void onSent(long id) {
        sender.onSent(id);
    }

    void onError(int status, int vendorError) {
        if (state == State.OPEN) {
            nic.counters().increment(TaggedCounter.COMPLETION_ERRORS, WorkCompletion.statusName(status));
            fail(RcFailures.completion(path, status, vendorError));
        }
    }

    void fail(LaneException cause) {
        if (nic.failure() != null) {
            teardown.onLastWqe();
        }
        if (state == State.OPEN) {
            state = State.FAILED;
            sender.stop(cause);
            if (cause.reason() != Reason.PROTOCOL) {
                nic.notePathFailure(owner);
            }
            owner.onFailed(this, cause);
        }
    }

    private void unpark() {
        sender.unpark();
    }

    private void stop() {
        state = State.CLOSED;
        sender.stop(null);
        channel.close();
    }

    private QueuePair createQueuePair(int depth, int inlinePayloadBytes) throws LaneException {
        // No query tells a device's inline limit, so ask for less until it agrees. Headers must fit.
        for (int payloadBytes = inlinePayloadBytes;
                ;
                payloadBytes = payloadBytes < Frame.HEADER_BYTES ? 0 : payloadBytes / 2) {
            try {
                QueuePair created = ReliableConnection.create(
                        nic.device(),
                        port(),
                        nic.completions(),
                        driver.receiveQueue(),
                        depth,
                        Frame.HEADER_BYTES + payloadBytes,
                        nic.onLoop((event, port) -> onEvent(event)));
                if (created.maxInlineBytes() >= Frame.HEADER_BYTES) {
                    return created;
                }
                created.close();
                throw new LaneException(Reason.NO_DEVICE, nic.name() + " cannot send 32 bytes inline, which RC needs");
            } catch (ErrnoException e) {
                if (e.errno() != LibC.EINVAL() || payloadBytes == 0) {
                    throw RcFailures.creation(nic.device(), e);
                }
            }
        }
    }

    private void onConnectDone(RcAddress other, @Nullable ErrnoException failure) {
        connectJob = null;
        if (state == State.CLOSED) {
            teardown.start();
        } else if (failure != null) {
            fail(RcFailures.connection(path, other, failure));
        } else if (state == State.OPEN) {
            channel.pipeline().fireUserEventTriggered(UdpSourcePortHandler.Signal.READY_TO_SEND);
            sender.start(
                    other.slotBytes(), queuePair.maxInlineBytes(), path.port().maxMessageBytes());
            owner.onConnected(this);
        }
    }

    private void onEvent(Event event) {
        if (state == State.OPEN) {
            // Frames that came before the failure count, and a failed completion says more than the event.
            nic.drain();
            fail(RcFailures.event(path, event));
        }
        if (event == Event.QP_LAST_WQE_REACHED) {
            teardown.onLastWqe();
        }
    }

    private void onDestroyed() {
        sender.onDestroyed();
        driver.remove(queuePair.number());
        if (holdsLoop) {
            nic.loop().release();
        }
    }
}
