package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.ReceiveSlots;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.internal.verbs.EfaLimits;
import dev.nettyrdma.internal.verbs.EfaQueuePair;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import io.netty.util.collection.LongObjectHashMap;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.List;

/** One loop's SRD queue pair on one device, and the endpoints that share it. */
final class SrdDriver implements Nic.Driver {
    private static final Logger LOG = System.getLogger(SrdDriver.class.getName());
    private static final SecureRandom RANDOM = new SecureRandom();
    private static final int MAX_SPARE_PACKETS = 4096;

    private final Nic nic;
    private final EfaLimits limits;
    /** Random, so that the device refuses packets meant for an earlier queue pair with the same number. */
    private final int queueKey = RANDOM.nextInt(1, Integer.MAX_VALUE);

    private final EfaQueuePair queuePair;
    private final SendQueue sendQueue;
    private final ReceiveSlots receives;
    /** By endpoint id. A closed link stays until its work requests have come back. */
    private final LongObjectHashMap<SrdLink> links = new LongObjectHashMap<>();

    private final ArrayDeque<Outgoing> spare = new ArrayDeque<>();
    private final Packet packet = new Packet();
    private final Task stop = new Task(this::stop);
    private boolean tracing;
    /** The links that use the queue pair or are still waited for. The others in {@link #links} are overdue. */
    private int users;

    SrdDriver(Nic nic, EfaLimits limits) throws IOException {
        this.nic = nic;
        this.limits = limits;
        nic.device().limitRemoteAccess(limits.canRead(), limits.canWrite());
        int wanted = nic.loop().settings().get(SrdSettings.SEND_QUEUE_DEPTH);
        int depth = Math.min(wanted, Math.min(limits.maxSends(), nic.sizes().sendCompletions()));
        queuePair = new EfaQueuePair(
                nic.device(), limits, nic.completions(), depth, nic.sizes().receiveSlots(), queueKey, nic.listener());
        nic.onClose(queuePair::close);
        receives = new ReceiveSlots(nic, new ReceiveChain(nic.device(), queuePair.queuePair()));
        sendQueue = new SendQueue(nic, queuePair, depth);
        nic.arbiter().capQuota(sendQueue.share());
    }

    SrdLink open(LinkOwner owner, Gid gid) {
        long id = RANDOM.nextLong();
        while (links.containsKey(id)) {
            id = RANDOM.nextLong();
        }
        int capabilities = (limits.canRead() ? SrdAddress.READ : 0) | (limits.canWrite() ? SrdAddress.WRITE : 0);
        int qpn = queuePair.queuePair().number();
        SrdAddress address = new SrdAddress(id, gid, qpn, queueKey, nic.sizes().slotBytes(), capabilities);
        SrdLink link = new SrdLink(this, owner, address);
        links.put(id, link);
        users++;
        nic.retain();
        tracing = LOG.isLoggable(Level.TRACE);
        return link;
    }

    /** A closed link has nothing in flight any more. */
    void forget(long endpointId) {
        links.remove(endpointId);
    }

    /** A closed link is no longer waited for. */
    void release() {
        if (--users == 0 && !links.isEmpty()) {
            // One work request cannot be cancelled, but nobody else needs the queue pair now.
            nic.retire();
        }
        nic.release();
    }

    Nic nic() {
        return nic;
    }

    EfaLimits limits() {
        return limits;
    }

    SendQueue sendQueue() {
        return sendQueue;
    }

    ReceiveSlots receives() {
        return receives;
    }

    Outgoing newOutgoing(SendWindow window) {
        Outgoing out = spare.isEmpty() ? new Outgoing() : spare.pop();
        out.window = window;
        out.resent = false;
        return out;
    }

    void recycle(Outgoing out) {
        out.window = null;
        if (spare.size() < MAX_SPARE_PACKETS) {
            spare.push(out);
        }
    }

    /** Counts and words a link's failed work request. */
    LaneException failure(SrdLink link, String what, int status, int vendorError) {
        // After an orderly close, the last packet may find the peer's queue pair gone. That is no fault.
        if (link.isWorking() || SrdErrors.isSilence(vendorError)) {
            countError(status);
        }
        return failure(what, status, vendorError);
    }

    private void countError(int status) {
        nic.counters().increment(TaggedCounter.COMPLETION_ERRORS, WorkCompletion.statusName(status));
    }

    /** Words a failed completion. One that shows the queue pair itself to have failed fails every link. */
    private LaneException failure(String what, int status, int vendorError) {
        LaneException cause = SrdErrors.completion(nic.name(), what, status, vendorError);
        if (vendorError == SrdErrors.FLUSHED) {
            nic.fail(cause);
        }
        return cause;
    }

    void trace(String verb, long address, int length) {
        if (tracing) {
            int qpn = queuePair.queuePair().number();
            LOG.log(
                    Level.TRACE,
                    () -> nic.name() + " QP " + qpn + " " + verb + " " + new Packet().wrap(address, length));
        }
    }

    @Override
    public void onCompletion(long completion) {
        long id = WorkCompletion.id(completion);
        int status = WorkCompletion.status(completion);
        if (id < 0) {
            sendQueue.onCompletion(id, status, WorkCompletion.vendorError(completion));
            return;
        }
        long address = receives.begin(id);
        try {
            if (status == WorkCompletion.SUCCESS) {
                receive(address, WorkCompletion.length(completion));
            } else if (nic.failure() == null) {
                countError(status);
                // Any sender can cause one, with a packet that is too long, so it fails no link by itself.
                LaneException cause = failure("a receive", status, WorkCompletion.vendorError(completion));
                LOG.log(Level.DEBUG, cause::getMessage);
            }
        } finally {
            receives.end();
        }
    }

    @Override
    public void onPolled() {
        if (nic.failure() == null) {
            receives.postIfDue();
            sendQueue.serve();
        }
    }

    @Override
    public void onIdle() {
        receives.post();
    }

    @Override
    public void onFailure(int port, LaneException cause) {
        List.copyOf(links.values()).forEach(link -> link.fail(cause));
        if (port == 0) {
            // Not now: a poll or a burst may be using the queue pair.
            nic.loop().defer(stop);
        }
    }

    @Override
    public void close() {
        for (SrdLink link : List.copyOf(links.values())) {
            link.fail(whyStopped());
            link.close();
        }
        stop();
        sendQueue.close();
    }

    private void receive(long address, int length) {
        if (length < Packet.HEADER_BYTES) {
            nic.counters().increment(Counter.STRAY_PACKETS);
            return;
        }
        trace("receives", address, length);
        SrdLink link = links.get(packet.wrap(address, length).endpointId());
        if (link == null || !link.receive(packet)) {
            nic.counters().increment(packet.type() == Packet.CTL_RESP ? Counter.CONTROL_DROPS : Counter.STRAY_PACKETS);
        }
    }

    /** No completion will come any more, so only destroying the queue pair frees what is in flight. */
    private void stop() {
        queuePair.close();
        sendQueue.loseAll(whyStopped());
    }

    private LaneException whyStopped() {
        LaneException cause = nic.failure();
        return cause != null ? cause : new LaneException(Reason.OTHER, nic.name() + ": the queue pair was closed");
    }
}
