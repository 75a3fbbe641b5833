package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.pending.PendingOperation;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.lane.nic.pending.Quota;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.stats.Counter;
import org.jspecify.annotations.Nullable;

/** One RDMA READ or WRITE: pending until all its parts are posted, and complete when all have come back. */
public final class TransferOperation implements PendingOperation, WorkRequestOwner {
    public final Transfer transfer;
    private final NicLink<?> link;
    private long offset;
    /** The parts in flight, and one more while this is pending. */
    private int outstanding = 1;

    private @Nullable LaneException failure;

    TransferOperation(NicLink<?> link, Transfer transfer) {
        this.link = link;
        this.transfer = transfer;
    }

    @Override
    public Result dispatch(Quota quota) {
        if (hasPartsLeft()) {
            Result lack = link.reserveRequest(NicLink.Kind.TRANSFER);
            if (lack != null) {
                return lack;
            }
            outstanding++;
            offset += link.postPart(this, offset);
            quota.spend();
        }
        if (hasPartsLeft()) {
            return Result.AGAIN;
        }
        onAdapterDone(null);
        return Result.DONE;
    }

    @Override
    public void onAbandoned(Throwable cause) {
        onAdapterDone(link.whyStopped());
    }

    @Override
    public void onAdapterDone(@Nullable LaneException cause) {
        if (failure == null) {
            failure = cause;
        }
        if (--outstanding == 0) {
            link.counters().add(Counter.RDMA_BYTES, failure == null ? transfer.length() : 0);
            try {
                transfer.completion().onComplete(failure);
            } catch (RuntimeException | Error e) {
                link.onException(e);
            }
        }
    }

    private boolean hasPartsLeft() {
        return failure == null && offset < transfer.length();
    }
}
