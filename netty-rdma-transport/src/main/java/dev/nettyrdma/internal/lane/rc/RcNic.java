package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.lane.nic.PinnedPages;
import dev.nettyrdma.internal.lane.nic.ReceiveSlots;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.QueuePair;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import dev.nettyrdma.internal.verbs.ReliableConnection;
import dev.nettyrdma.internal.verbs.ReliableConnection.Capacity;
import dev.nettyrdma.internal.verbs.SendChain;
import dev.nettyrdma.internal.verbs.SharedReceiveQueue;
import dev.nettyrdma.internal.verbs.ThreadDomain;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/**
 * The RC links of one loop and device: a queue pair for each, and one receive queue for all if the device
 * has shared ones. Every send request counts
 * against the room in the completion queue, signalled or not, because an error flushes them all.
 */
final class RcNic extends Nic<RcLink> {
    /** What mlx5 pins for a request with the default inline room, before it rounds the queue up to a power of two. */
    private static final int REQUEST_BYTES = 384;

    private static final int QUEUES_PER_BUDGET = 1024;
    private static final int MIN_QUEUE_BYTES = 4096;
    private static final int FIRST_OWN_DEPTH = 8;
    private static final int MAX_OWN_DEPTH = 32;
    private static final int LINKS_WITH_FULL_DEPTH = 256;

    /** The requests that a queue pair holds besides those reserved for headers, as the device and the budget allow. */
    final int sendDepth;
    /** A header for each place in the send chain. Headers go inline, so this memory is not registered. */
    final MemorySegment headers = Arena.ofAuto().allocate((long) SendChain.CAPACITY * Frame.HEADER_BYTES, Long.BYTES);
    /** The queue whose requests are in the send chain. */
    @Nullable
    SendQueue chainOwner;

    private final RcLane lane;
    private final @Nullable SharedReceiveQueue receiveQueue;
    private final ThreadDomain threadDomain;
    /** Without a shared queue: the receives that one link has at most, and the links that fit the completion queue. */
    private final int ownDepth;

    private final int maxLinks;
    private int nextQueueId;
    private int queuePairs;

    RcNic(RcLane lane, Setup setup, NicSizes sizes) throws IOException {
        super(
                setup,
                sizes,
                setup.device.limits().maxSharedReceives() > 0 ? sizes.sendCompletions() : sizes.completions() / 2);
        this.lane = lane;
        long queueBytes = Math.max(MIN_QUEUE_BYTES, Long.highestOneBit(setup.budgetBytes() / QUEUES_PER_BUDGET));
        int requests =
                (int) Math.min(queueBytes / REQUEST_BYTES, device.limits().maxQueueDepth());
        sendDepth = Math.min(setup.settings().get(NicSettings.SEND_QUEUE_DEPTH), requests - SendQueue.HEADER_RESERVE);
        if (device.limits().maxSharedReceives() > 0) {
            ReceiveChain chain = new ReceiveChain();
            shareReceives(chain);
            receiveQueue = new SharedReceiveQueue(device, sizes.receiveSlots(), listener());
            setup.onClose(receiveQueue::close);
            chain.postTo(device, receiveQueue);
        } else {
            receiveQueue = null;
        }
        ownDepth = receiveQueue != null
                ? 0
                : Math.min(
                        sizes.receiveSlots(),
                        Math.clamp(sizes.completions() / 2 / LINKS_WITH_FULL_DEPTH, FIRST_OWN_DEPTH, MAX_OWN_DEPTH));
        maxLinks = receiveQueue != null ? Integer.MAX_VALUE : sizes.completions() / 2 / ownDepth;
        threadDomain = new ThreadDomain(device);
        setup.onClose(threadDomain::close);
        setup.onCloseInLoop(() -> allLinks().forEach(RcLink::destroy));
    }

    int newQueueId() {
        return nextQueueId++ & Integer.MAX_VALUE;
    }

    /** Returns the requests that one link may have outstanding. */
    int share() {
        return Math.min(sendDepth, Math.max(2, capacity.forData() / (2 * Math.max(1, links.size()))));
    }

    @Override
    protected CompletableFuture<LaneProvider.Prepared> prepareLink(LinkSite site, Path path, List<Gid> ports) {
        if (queuePairs == maxLinks) {
            return CompletableFuture.failedFuture(new LaneException(
                    Reason.SETUP,
                    name() + " has no shared receive queues, and this event loop has its " + maxLinks
                            + " links; use more loops, or raise the memlock limit"));
        }
        queuePairs++;
        Settings settings = site.settings();
        return slow.inOrder(() -> createQueues(path, settings))
                .whenComplete((_, failure) -> queuePairs -= failure == null ? 0 : 1)
                .thenApply(queues -> new LaneProvider.Prepared() {
                    @Override
                    public Link open(LinkOwner owner) {
                        try {
                            return add(new RcLink(lane, RcNic.this, owner, path, ports, queues))
                                    .start();
                        } catch (Throwable e) {
                            discard();
                            throw e;
                        }
                    }

                    @Override
                    public void discard() {
                        runSlowly(Executors.callable(queues::close), (_, _) -> onQueuePairGone());
                    }
                });
    }

    void onQueuePairGone() {
        queuePairs--;
    }

    @Override
    protected @Nullable ReceiveSlots receivesOf(long completion) {
        if (receiveQueue != null) {
            return sharedReceives();
        }
        RcLink link = links.get(WorkCompletion.queuePair(completion));
        return link == null ? null : link.queues.ownReceives();
    }

    @Override
    protected void onSendCompletion(long completion) {
        RcLink link = linkIfSuccessful(completion);
        if (link != null && !link.sendQueue.onCompleted(WorkCompletion.id(completion))) {
            counters.increment(Counter.STRAY_PACKETS);
        }
    }

    @Override
    protected void onReceiveCompletion(long completion, long address) {
        RcLink link = linkIfSuccessful(completion);
        if (link != null) {
            link.onReceived(address, WorkCompletion.length(completion));
        }
    }

    @Override
    protected void onFailure() {
        allLinks().forEach(RcLink::onLastWqe);
    }

    /** Returns a completion's link; or null, having failed the link, if the request failed. */
    private @Nullable RcLink linkIfSuccessful(long completion) {
        int status = WorkCompletion.status(completion);
        RcLink link = links.get(WorkCompletion.queuePair(completion));
        if (link == null) {
            counters.increment(Counter.STRAY_PACKETS);
        } else if (status != WorkCompletion.SUCCESS) {
            link.onError(status, WorkCompletion.vendorError(completion));
            return null;
        }
        return link;
    }

    private RcQueues createQueues(Path path, Settings settings) throws IOException {
        RcQueues queues = new RcQueues(createQueuePair(path, settings), null, null);
        QueuePair queuePair = queues.queuePair();
        try {
            if (receiveQueue == null) {
                ReceiveChain chain = new ReceiveChain();
                chain.postTo(device, queuePair);
                queues = new RcQueues(
                        queuePair,
                        ownReceives(
                                chain,
                                Math.min(FIRST_OWN_DEPTH, ownDepth),
                                ownDepth,
                                error -> onPostFailed(queuePair, error)),
                        null);
            }
            if (queuePair.maxInlineBytes() < Frame.HEADER_BYTES) {
                long bytes = (long) SendQueue.places(sendDepth) * Frame.HEADER_BYTES;
                queues = new RcQueues(
                        queuePair, queues.ownReceives(), PinnedPages.map(device, bytes, Registrar.LOCAL_READ));
            }
            return queues;
        } catch (Throwable e) {
            queues.close();
            throw e;
        }
    }

    private void onPostFailed(QueuePair queuePair, int error) {
        RcLink link = links.get(queuePair.number());
        if (link != null) {
            link.fail(callFailed("posting receives", error));
        }
    }

    private QueuePair createQueuePair(Path path, Settings settings) throws LaneException {
        int partition = NicSettings.partitionIndex(settings, path.port());
        // No query tells a device's inline limit, so ask for less until it agrees.
        for (int bytes = Frame.HEADER_BYTES + settings.get(NicSettings.INLINE_THRESHOLD); ; bytes = lessInline(bytes)) {
            try {
                Capacity wanted = new Capacity(sendDepth + SendQueue.HEADER_RESERVE, ownDepth, bytes);
                return ReliableConnection.create(
                        device, threadDomain, path.port().number(), partition, completions, receiveQueue, wanted);
            } catch (ErrnoException e) {
                // Broadcom's provider refuses without setting errno, so what an earlier call left there tells nothing.
                if (bytes == 0
                        || (e.errno() != LibC.EINVAL() && !device.limits().isBroadcom())) {
                    throw RcFailures.creation(device, e);
                }
            }
        }
    }

    private static int lessInline(int bytes) {
        int payloadBytes = bytes - Frame.HEADER_BYTES;
        return payloadBytes == 0 ? 0 : Frame.HEADER_BYTES + (payloadBytes < Frame.HEADER_BYTES ? 0 : payloadBytes / 2);
    }
}
