package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.QueuePair;
import dev.nettyrdma.internal.verbs.ReliableConnection;
import dev.nettyrdma.internal.verbs.SendChain;
import dev.nettyrdma.internal.verbs.SharedReceiveQueue;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The RC links of one loop and device: a queue pair for each, and one receive queue for all. Every send request counts
 * against the room in the completion queue, signalled or not, because an error flushes them all.
 */
final class RcNic extends Nic<RcLink> {
    /** What mlx5 pins for a request with the default inline room, before it rounds the queue up to a power of two. */
    private static final int REQUEST_BYTES = 384;

    private static final int QUEUES_PER_BUDGET = 1024;
    private static final int MIN_QUEUE_BYTES = 4096;

    /** The requests that a queue pair holds besides those reserved for headers, as the device and the budget allow. */
    final int sendDepth;
    /** A header for each place in the send chain. Headers go inline, so this memory is not registered. */
    final MemorySegment headers = Arena.ofAuto().allocate((long) SendChain.CAPACITY * Frame.HEADER_BYTES, Long.BYTES);
    /** The queue whose requests are in the send chain. */
    @Nullable
    SendQueue chainOwner;

    private final RcLane lane;
    private final SharedReceiveQueue receiveQueue;
    private int nextQueueId;

    RcNic(RcLane lane, Setup setup, NicSizes sizes) throws IOException {
        super(setup, sizes, sizes.sendCompletions());
        this.lane = lane;
        long queueBytes = Math.max(MIN_QUEUE_BYTES, Long.highestOneBit(setup.budgetBytes() / QUEUES_PER_BUDGET));
        int requests =
                (int) Math.min(queueBytes / REQUEST_BYTES, device.limits().maxQueueDepth());
        sendDepth = Math.min(setup.settings().get(NicSettings.SEND_QUEUE_DEPTH), requests - SendQueue.HEADER_RESERVE);
        receiveQueue = new SharedReceiveQueue(device, sizes.receiveSlots(), listener());
        setup.onClose(receiveQueue::close);
        setup.onClose(() -> allLinks().forEach(RcLink::destroy));
        receiveChain.postTo(device, receiveQueue);
    }

    int newQueueId() {
        return nextQueueId++ & Integer.MAX_VALUE;
    }

    /** Returns the requests that one link may have outstanding. */
    int share() {
        return Math.min(sendDepth, Math.max(2, capacity.forData() / (2 * Math.max(1, links.size()))));
    }

    @Override
    protected RcLink open(LinkOwner owner, Path path) throws LaneException {
        QueuePair queuePair =
                createQueuePair(path.port().number(), owner.settings().get(NicSettings.INLINE_THRESHOLD));
        try {
            return add(new RcLink(lane, this, owner, path, queuePair));
        } catch (Throwable e) {
            queuePair.close();
            throw e;
        }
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

    private QueuePair createQueuePair(int port, int inlinePayloadBytes) throws LaneException {
        int depth = sendDepth + SendQueue.HEADER_RESERVE;
        // No query tells a device's inline limit, so ask for less until it agrees. Headers must fit.
        for (int bytes = inlinePayloadBytes; ; bytes = bytes < Frame.HEADER_BYTES ? 0 : bytes / 2) {
            try {
                QueuePair created = ReliableConnection.create(
                        device, port, completions, receiveQueue, depth, Frame.HEADER_BYTES + bytes);
                if (created.maxInlineBytes() >= Frame.HEADER_BYTES) {
                    return created;
                }
                created.close();
                throw new LaneException(Reason.NO_DEVICE, name() + " cannot send 32 bytes inline, which RC needs");
            } catch (ErrnoException e) {
                if (e.errno() != LibC.EINVAL() || bytes == 0) {
                    throw RcFailures.creation(device, e);
                }
            }
        }
    }
}
