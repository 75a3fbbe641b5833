package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.pending.PendingOperation;
import dev.nettyrdma.internal.lane.nic.pending.Quota;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import org.jspecify.annotations.Nullable;

/** One RDMA READ or WRITE: pending until all its parts are posted, and complete when all have come back. */
final class TransferOperation implements PendingOperation, SendQueue.Work {
    private final SrdLink link;
    private final SrdDriver driver;
    private final Transfer transfer;
    private long offset;
    /** The parts in flight, and one more while this is pending. */
    private int outstanding = 1;

    private @Nullable LaneException failure;

    TransferOperation(SrdLink link, SrdDriver driver, Transfer transfer) {
        this.link = link;
        this.driver = driver;
        this.transfer = transfer;
    }

    @Override
    public Result dispatch(Quota quota) {
        if (failure == null && offset < transfer.length()) {
            if (!link.isWorking() || !link.isWithinShare()) {
                return Result.PARK;
            }
            Result lack = link.lackOfEntry();
            if (lack != null) {
                return lack;
            }
            int length =
                    (int) Math.min(transfer.length() - offset, driver.limits().maxRdmaBytes());
            outstanding++;
            link.onWorkPosted(false);
            driver.sendQueue().transfer(this, link.peer(), transfer, offset, length);
            offset += length;
            quota.spend();
        }
        if (failure == null && offset < transfer.length()) {
            return Result.AGAIN;
        }
        countDown(null);
        return Result.DONE;
    }

    @Override
    public void onAbandoned(Throwable cause) {
        countDown(link.whyStopped());
    }

    @Override
    public void onCompletion(int status, int vendorError) {
        LaneException cause = null;
        if (status != WorkCompletion.SUCCESS) {
            String what = transfer.write() ? "an RDMA WRITE to " : "an RDMA READ from ";
            cause = driver.failure(link, what + link.peer().address(), status, vendorError);
            // A wrong key or address is this transfer's fault alone: unlike an RC queue pair, the link goes on.
            if (vendorError != SrdErrors.BAD_REMOTE_ADDRESS) {
                link.fail(cause);
            }
        }
        countDown(cause);
        link.onWorkDone(false);
    }

    @Override
    public void onLost(LaneException cause) {
        link.fail(cause);
        countDown(cause);
        link.onWorkDone(false);
    }

    private void countDown(@Nullable LaneException cause) {
        if (failure == null) {
            failure = cause;
        }
        if (--outstanding == 0) {
            link.counters().add(Counter.RDMA_BYTES, failure == null ? transfer.length() : 0);
            transfer.completion().onComplete(failure);
        }
    }
}
