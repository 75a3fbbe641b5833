package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.LoopNics;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.ReceiveSlots;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import dev.nettyrdma.internal.verbs.SharedReceiveQueue;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import io.netty.util.collection.IntObjectHashMap;
import java.io.IOException;
import java.util.List;

/** What the RC links of one loop and device share. It hands each completion to the link whose queue pair made it. */
final class RcDriver implements Nic.Driver {
    static final LoopNics.DriverFactory<RcDriver> FACTORY = new LoopNics.DriverFactory<>() {
        @Override
        public Lane lane() {
            return Lane.RC;
        }

        @Override
        public Class<RcDriver> type() {
            return RcDriver.class;
        }

        @Override
        public NicSizes sizes(Loop loop, Device device) {
            return NicSizes.fit(
                    loop.settings(),
                    PinnedBudget.limitBytes(),
                    Frame.MAX_PAYLOAD_BYTES,
                    device.limits().maxSharedReceives(),
                    device.limits().maxCompletions());
        }

        @Override
        public RcDriver create(Nic nic) throws IOException {
            return new RcDriver(nic);
        }
    };

    /** What mlx5 pins for a request with the default inline room, before it rounds the queue up to a power of two. */
    private static final int REQUEST_BYTES = 384;

    private static final int QUEUES_PER_BUDGET = 1024;
    private static final int MIN_QUEUE_BYTES = 4096;

    private final Nic nic;
    private final int sendDepth;
    private final SharedReceiveQueue receiveQueue;
    private final ReceiveSlots receives;
    private final SendPath sendPath;
    /** By queue pair number; a closed link stays until its queue pair is destroyed. */
    private final IntObjectHashMap<RcLink> links = new IntObjectHashMap<>();

    private RcDriver(Nic nic) throws IOException {
        this.nic = nic;
        long queueBytes = Math.max(MIN_QUEUE_BYTES, Long.highestOneBit(PinnedBudget.limitBytes() / QUEUES_PER_BUDGET));
        int requests =
                (int) Math.min(queueBytes / REQUEST_BYTES, nic.device().limits().maxQueueDepth());
        sendDepth =
                Math.min(nic.loop().settings().get(NicSettings.SEND_QUEUE_DEPTH), requests - SendQueue.HEADER_RESERVE);
        sendPath = new SendPath(nic);
        receiveQueue = new SharedReceiveQueue(nic.device(), nic.sizes().receiveSlots(), nic.listener());
        nic.onClose(receiveQueue::close);
        receives = new ReceiveSlots(nic, new ReceiveChain(nic.device(), receiveQueue));
    }

    Nic nic() {
        return nic;
    }

    /** Returns the requests that a link may have outstanding, as far as the device and the pinned budget allow. */
    int sendDepth() {
        return sendDepth;
    }

    SharedReceiveQueue receiveQueue() {
        return receiveQueue;
    }

    ReceiveSlots receives() {
        return receives;
    }

    SendPath sendPath() {
        return sendPath;
    }

    void add(int queuePair, RcLink link) {
        links.put(queuePair, link);
        sendPath.setLinks(links.size());
        nic.retain();
    }

    void remove(int queuePair) {
        links.remove(queuePair);
        sendPath.setLinks(links.size());
        nic.release();
    }

    @Override
    public void onCompletion(long completion) {
        long id = WorkCompletion.id(completion);
        int status = WorkCompletion.status(completion);
        RcLink link = links.get(WorkCompletion.queuePair(completion));
        if (link == null) {
            nic.counters().increment(Counter.STRAY_PACKETS);
        } else if (status != WorkCompletion.SUCCESS) {
            link.onError(status, WorkCompletion.vendorError(completion));
        }
        boolean good = status == WorkCompletion.SUCCESS;
        if (id >= 0) {
            long frame = receives.begin(id);
            try {
                if (link != null && good) {
                    link.onReceived(frame, WorkCompletion.length(completion));
                }
            } finally {
                receives.end();
            }
        } else if (link != null && good) {
            link.onSent(id);
        }
    }

    @Override
    public void onPolled() {
        receives.postIfDue();
    }

    @Override
    public void onIdle() {
        receives.post();
    }

    @Override
    public void onFailure(int port, LaneException cause) {
        for (RcLink link : List.copyOf(links.values())) {
            if (port == 0 || port == link.port()) {
                link.fail(cause);
            }
        }
    }

    @Override
    public void close() {
        List.copyOf(links.values()).forEach(RcLink::abort);
    }
}
