package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.pending.PendingOperation;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.lane.nic.pending.Quota;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.stats.Counter;
import org.jspecify.annotations.Nullable;

/** One RDMA READ or WRITE, from its wait for room until its completion. */
public final class TransferOperation implements PendingOperation, WorkRequestOwner {
    public final Transfer transfer;
    private final NicLink<?> link;
    /** From then on only the send queue may complete it, even if the post throws: the adapter may have it. */
    private boolean posted;

    TransferOperation(NicLink<?> link, Transfer transfer) {
        this.link = link;
        this.transfer = transfer;
    }

    @Override
    public Result dispatch(Quota quota) {
        if (posted) {
            return Result.DONE;
        }
        Result lack = link.reserveRequest(NicLink.Kind.TRANSFER);
        if (lack != null) {
            return lack;
        }
        posted = true;
        link.post(this);
        quota.spend();
        return Result.DONE;
    }

    @Override
    public void onAbandoned(Throwable cause) {
        if (!posted) {
            onAdapterDone(link.whyStopped());
        }
    }

    @Override
    public void onAdapterDone(@Nullable LaneException failure) {
        link.counters().add(Counter.RDMA_BYTES, failure == null ? transfer.length() : 0);
        try {
            transfer.completion().onComplete(failure);
        } catch (RuntimeException | Error e) {
            link.onException(e);
        }
    }
}
