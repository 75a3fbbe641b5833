package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.EfaLimits;
import dev.nettyrdma.internal.verbs.EfaQueuePair;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.security.SecureRandom;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;

/** One loop's SRD queue pair on one device, and the endpoints that share it. */
final class SrdNic extends Nic<SrdLink> {
    private static final Logger LOG = System.getLogger(SrdNic.class.getName());

    final EfaLimits limits;
    final SendQueue sendQueue;
    private final SecureRandom random = new SecureRandom();
    /** Random, so that the device refuses packets meant for an earlier queue pair with the same number. */
    private final int queueKey = random.nextInt(1, Integer.MAX_VALUE);

    private final EfaQueuePair queuePair;
    private final Packet packet = new Packet();
    private boolean tracing;

    @SuppressWarnings("NullAway") // The send queue only stores this, and calls it once the loop turns.
    SrdNic(Setup setup, NicSizes sizes, EfaLimits limits, int depth) throws IOException {
        super(setup, sizes, depth);
        this.limits = limits;
        device.limitRemoteAccess(limits.canRead(), limits.canWrite());
        ReceiveChain receiveChain = new ReceiveChain();
        shareReceives(receiveChain);
        try {
            queuePair = new EfaQueuePair(device, limits, completions, depth, sizes.receiveSlots(), queueKey);
        } catch (ErrnoException e) {
            throw SrdErrors.creation(device, e);
        }
        setup.onClose(queuePair::close);
        queuePair.listen(listener());
        sendQueue = new SendQueue(this, queuePair, depth);
        setup.onClose(sendQueue::close);
        setup.onCloseInLoop(sendQueue::onDestroyed);
        setup.onClose(queuePair::close);
        arbiter.capQuota(sendQueue.share());
        receiveChain.postTo(device, queuePair);
    }

    @Override
    protected CompletableFuture<LaneProvider.Prepared> prepareLink(LinkSite site, Path path, List<Gid> ports) {
        return CompletableFuture.completedFuture(owner -> open(owner, path, ports));
    }

    private SrdLink open(LinkOwner owner, Path path, List<Gid> ports) {
        long id = random.nextLong();
        while (links.containsKey(id)) {
            id = random.nextLong();
        }
        int capabilities = (limits.canRead() ? SrdAddress.READ : 0)
                | (limits.canWrite() ? SrdAddress.WRITE : 0)
                | (device.limits().isFirstEfa() ? SrdAddress.FIRST_GENERATION : 0);
        SrdAddress address =
                new SrdAddress(id, path.gid().gid(), queuePair.number(), queueKey, sizes.slotBytes(), capabilities);
        tracing = LOG.isLoggable(Level.TRACE);
        return add(new SrdLink(this, owner, path, ports, address));
    }

    @Override
    protected void onSendCompletion(long completion) {
        sendQueue.onCompletion(completion);
    }

    @Override
    protected void onReceiveCompletion(long completion, long address) {
        int status = WorkCompletion.status(completion);
        if (status == WorkCompletion.SUCCESS) {
            receive(address, WorkCompletion.length(completion));
        } else if (failure() == null) {
            countFailedCompletion(status);
            // Any sender can cause one, with a packet that is too long, so it fails no link by itself.
            LaneException cause = onFailedCompletion("a receive", status, WorkCompletion.vendorError(completion));
            LOG.log(Level.DEBUG, cause::getMessage);
        }
    }

    @Override
    protected void onFailure() {
        // When no completion will come any more, only this frees what is in flight.
        Objects.requireNonNull(sharedReceives()).stop();
        loop.defer(new Task(() -> runSlowly(Executors.callable(queuePair::close), (_, _) -> sendQueue.onDestroyed())));
    }

    /** Words a failed completion. One that shows the queue pair itself to have failed fails every link. */
    LaneException onFailedCompletion(String what, int status, int vendorError) {
        LaneException cause = SrdErrors.completion(name(), what, status, vendorError);
        if (vendorError == SrdErrors.FLUSHED) {
            fail(cause);
        }
        return cause;
    }

    void trace(String verb, long address, int length) {
        if (tracing) {
            String where = name() + " QP " + queuePair.number() + " ";
            LOG.log(Level.TRACE, () -> where + verb + " " + new Packet().wrap(address, length));
        }
    }

    private void receive(long address, int length) {
        if (length < Packet.HEADER_BYTES) {
            counters.increment(Counter.STRAY_PACKETS);
            return;
        }
        trace("receives", address, length);
        SrdLink link = links.get(packet.wrap(address, length).endpointId());
        if (link == null || !link.receive(packet)) {
            counters.increment(packet.type() == Packet.CTL_RESP ? Counter.CONTROL_DROPS : Counter.STRAY_PACKETS);
        }
    }
}
