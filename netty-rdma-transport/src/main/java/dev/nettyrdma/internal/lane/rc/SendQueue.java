package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.WorkRequestOwner;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.verbs.QueuePair;
import dev.nettyrdma.internal.verbs.SendChain;
import org.jspecify.annotations.Nullable;

/**
 * One queue pair's send requests, numbered from 1. They complete in order, so a completion also stands for the
 * unsignalled requests before it.
 */
final class SendQueue {
    /** Requests beyond the depth that only headers may use. */
    static final int HEADER_RESERVE = 2;

    private static final int MAX_SIGNAL_INTERVAL = 16;
    /** About this long after a request, a signalled one has followed. Only a completion shows that the path works. */
    private static final long MAX_UNSIGNALLED_NS = 2_000_000;

    private final RcNic nic;
    private final RcLink link;
    private final QueuePair queuePair;
    private final SendChain chain;
    /** Negative, unlike the ids of receives, and different from that of an earlier queue pair with the same number. */
    private final long idBase;
    // Rings, by request number.
    private final @Nullable WorkRequestOwner[] works;
    private final boolean[] inline;
    private final boolean[] signals;
    private final Timer tailTimer = new Timer(this::checkTail);

    private long added;
    private long posted;
    private long signalled;
    private long completed;
    private long signalledAtNs;
    /** What {@link #signalled} was when the timer started. */
    private long signalledBefore;
    /** Someone waits for what the current chain holds, so its end must be signalled. */
    private boolean awaited;

    SendQueue(RcNic nic, RcLink link, QueuePair queuePair) {
        this.nic = nic;
        this.link = link;
        this.queuePair = queuePair;
        chain = nic.sendChain;
        idBase = Long.MIN_VALUE | (long) nic.newQueueId() << Integer.SIZE;
        works = new WorkRequestOwner[places(nic.sendDepth)];
        inline = new boolean[works.length];
        signals = new boolean[works.length];
    }

    /** Returns the length of a ring that has a place for each outstanding request. */
    static int places(int sendDepth) {
        return 2 * Integer.highestOneBit(sendDepth + HEADER_RESERVE);
    }

    int nextPlace() {
        return indexOf(added + 1);
    }

    /** Whether this link may add a request. If not, and once the chain is posted, a completion is on its way. */
    boolean isWithinShare(boolean header) {
        // The share may have shrunk below what was left unsignalled; then one more request has to fetch a completion.
        return added - completed < nic.share() + (header ? HEADER_RESERVE : 0)
                || (signalled <= completed && added == posted);
    }

    /** Makes sure that a completion follows for what the chain holds. */
    void awaitCompletion() {
        awaited |= added > posted;
    }

    /** Takes the chain over, with room for one more request. It may post what came before, and so fail the link. */
    @SuppressWarnings("ReferenceEquality")
    void begin() {
        if (nic.chainOwner != null && (nic.chainOwner != this || chain.isFull())) {
            nic.chainOwner.post();
        }
        nic.chainOwner = this;
    }

    /** Call after {@link #begin}. Returns the chain, whose last request the caller completes. */
    SendChain add(@Nullable WorkRequestOwner work, int opcode, int flags) {
        int index = indexOf(++added);
        works[index] = work;
        inline[index] = (flags & SendChain.INLINE) != 0;
        link.onRequestAdded();
        boolean signal = (flags & SendChain.SIGNALED) != 0
                || added - signalled >= Math.min(MAX_SIGNAL_INTERVAL, nic.share() / 2);
        if (signal) {
            signalled = added;
        }
        signals[index] = signal;
        awaited |= !inline[index];
        chain.add(idBase | (added & 0xffff_ffffL), opcode, signal ? flags | SendChain.SIGNALED : flags);
        return chain;
    }

    /** Posts the chain in one call. */
    void post() {
        if (added == posted) {
            return;
        }
        // An idle link holds the room of its unsignalled requests until it sends again, so leave none when room is
        // short.
        long nowNs = nic.loop.selectedNs();
        if (awaited
                || nic.capacity.outstanding() >= nic.capacity.forData() / 4
                || nowNs - signalledAtNs >= MAX_UNSIGNALLED_NS) {
            chain.signal();
            signals[indexOf(added)] = true;
            signalled = added;
        }
        if (signalled == added) {
            signalledAtNs = nowNs;
        } else if (!tailTimer.isScheduled()) {
            watchTail();
        }
        awaited = false;
        int error = chain.post(queuePair);
        for (int left = chain.accepted(); left > 0; left--) {
            // The post has copied an inline request's bytes.
            if (inline[indexOf(++posted)]) {
                finish(posted, null);
            }
            if (signals[indexOf(posted)]) {
                link.onCompletionDue();
            }
        }
        nic.activate();
        if (error != 0) {
            link.fail(nic.callFailed("ibv_post_send", error));
        }
    }

    private void watchTail() {
        signalledBefore = signalled;
        nic.loop.schedule(tailTimer, MAX_UNSIGNALLED_NS);
    }

    private void checkTail() {
        if (signalled == added) {
            return;
        }
        if (signalled != signalledBefore) {
            watchTail();
        } else {
            signalledAtNs = nic.loop.selectedNs() - MAX_UNSIGNALLED_NS;
            link.fetchCompletion();
        }
    }

    /** The link has stopped, so the requests that the adapter has not seen are never posted. */
    void dropUnposted() {
        tailTimer.cancel();
        if (added > posted) {
            chain.clear();
            int count = (int) (added - posted);
            added = posted;
            finishAll(posted, count, link.whyStopped());
        }
    }

    /** Returns false if the id is not that of an outstanding request. */
    boolean onCompleted(long id) {
        int count = (int) id - (int) completed;
        if ((id ^ idBase) >>> Integer.SIZE != 0 || count <= 0 || count > posted - completed) {
            return false;
        }
        for (int i = 0; i < count; i++) {
            if (signals[indexOf(++completed)]) {
                link.onCompletion();
            }
            finish(completed, null);
        }
        link.onRequestsDone(count);
        return true;
    }

    /** The queue pair is gone, and its completions have left the completion queue. */
    void onDestroyed() {
        finishAll(completed, (int) (posted - completed), link.whyStopped());
    }

    private void finishAll(long after, int count, @Nullable LaneException failure) {
        for (int i = 1; i <= count; i++) {
            finish(after + i, failure);
        }
        link.onRequestsDone(count);
    }

    private void finish(long request, @Nullable LaneException failure) {
        WorkRequestOwner work = works[indexOf(request)];
        if (work != null) {
            works[indexOf(request)] = null;
            work.onAdapterDone(failure);
        }
    }

    private int indexOf(long request) {
        return (int) request & (works.length - 1);
    }
}
