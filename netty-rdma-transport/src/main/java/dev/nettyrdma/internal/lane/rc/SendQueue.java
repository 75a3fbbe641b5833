package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.Destinations;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.verbs.QueuePair;
import dev.nettyrdma.internal.verbs.SendChain;
import java.util.function.IntConsumer;

/**
 * One queue pair's send requests, numbered from 1. They complete in order, so a completion also stands for the
 * unsignalled requests before it.
 */
final class SendQueue {
    /** Requests beyond the depth that only headers may use. */
    static final int HEADER_RESERVE = 2;

    private static final int MAX_SIGNAL_INTERVAL = 16;

    private final Nic nic;
    private final SendPath path;
    private final Destinations.Member process;
    private final SendChain chain;
    private final QueuePair queuePair;
    private final int depth;
    /** Negative, as receives' are not, and different from that of an earlier queue pair with the same number. */
    private final long idBase;

    private final IntConsumer onPostFailed;
    private long added;
    private long posted;
    private long signalled;
    private long completed;
    /** Someone waits for what the current chain holds, so its end must be signalled. */
    private boolean awaited;

    SendQueue(
            Nic nic,
            SendPath path,
            Destinations.Member process,
            QueuePair queuePair,
            int depth,
            IntConsumer onPostFailed) {
        this.nic = nic;
        this.path = path;
        this.process = process;
        this.queuePair = queuePair;
        this.depth = depth;
        this.onPostFailed = onPostFailed;
        chain = path.chain();
        idBase = Long.MIN_VALUE | (long) path.newQueueId() << Integer.SIZE;
    }

    /** Returns the number of the newest request. */
    long added() {
        return added;
    }

    long posted() {
        return posted;
    }

    long completed() {
        return completed;
    }

    /** Whether this link may add a request. If not, and once the chain is posted, a completion is on its way. */
    boolean isWithinShare(int reserve) {
        // The share may have shrunk below what was left unsignalled; then one more request has to fetch a completion.
        return added - completed < share() + reserve || (signalled <= completed && added == posted);
    }

    /** Returns this link's part in the share of the peer's process. */
    Destinations.Member process() {
        return process;
    }

    /** Makes sure that a completion follows for what the chain holds. */
    void awaitCompletion() {
        awaited |= added > posted;
    }

    /** Call before {@link #add}. It may post what came before, and so fail the link. */
    void begin() {
        path.begin(this);
    }

    /** Returns the chain, whose last request the caller completes. */
    SendChain add(int opcode, int flags) {
        added++;
        path.take();
        process.take();
        boolean signal =
                (flags & SendChain.SIGNALED) != 0 || added - signalled >= Math.min(MAX_SIGNAL_INTERVAL, share() / 2);
        if (signal) {
            signalled = added;
        }
        awaited |= (flags & SendChain.INLINE) == 0;
        chain.add(idBase | (added & 0xffff_ffffL), opcode, signal ? flags | SendChain.SIGNALED : flags);
        return chain;
    }

    /** Posts the chain in one call. */
    void post() {
        if (added == posted) {
            return;
        }
        if (awaited || !path.isLightlyUsed()) {
            chain.signal();
            signalled = added;
        }
        awaited = false;
        int error = chain.post(queuePair);
        posted += chain.accepted();
        nic.activate();
        if (error != 0) {
            forgetUnposted();
            onPostFailed.accept(error);
        }
    }

    /** Drops the requests that the adapter has not seen. */
    void forgetUnposted() {
        if (added > posted) {
            chain.clear();
            giveBack((int) (added - posted));
            added = posted;
        }
    }

    /** Returns false if the id is not that of an outstanding request. */
    boolean onCompleted(long id) {
        int count = (int) id - (int) completed;
        if ((id ^ idBase) >>> Integer.SIZE != 0 || count <= 0 || count > posted - completed) {
            return false;
        }
        completed += count;
        giveBack(count);
        return true;
    }

    /** The queue pair is gone, and its completions have left the completion queue. */
    void onDestroyed() {
        giveBack((int) (posted - completed));
        completed = posted;
        process.leave();
    }

    private void giveBack(int requests) {
        path.giveBack(requests);
        process.giveBack(requests);
    }

    private int share() {
        return Math.min(depth, path.share());
    }
}
