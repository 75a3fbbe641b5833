package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicResources;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Builds RC links, on InfiniBand, RoCE and Soft-RoCE. */
public final class RcLane extends NicLane {
    /** This many dead paths may be tried at once before a live one has to wait. */
    private static final int MAX_CONNECTORS = 16;

    /** Threads that connect queue pairs, because the kernel may wait a second for the peer's MAC address. */
    final ThreadPoolExecutor connectors = new ThreadPoolExecutor(
            MAX_CONNECTORS,
            MAX_CONNECTORS,
            1,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform()
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .name("netty-rdma-connect-", 0)
                    .factory());

    final UdpPorts udpPorts =
            new UdpPorts(warning -> System.getLogger(UdpPorts.class.getName()).log(Level.WARNING, () -> warning));
    /** See {@link RcAddress#process}. Random, because process ids repeat across containers. */
    final int process = ThreadLocalRandom.current().nextInt();

    public RcLane(NicResources resources) {
        super(Lane.RC, resources);
        connectors.allowCoreThreadTimeOut(true);
    }

    @Override
    protected @Nullable String whyUnusable(DeviceInfo device) {
        if (device.limits().isEfa()) {
            return "is an EFA, which has no RC; allow the srd lane";
        }
        if (!device.infiniBandTransport()) {
            return "is neither InfiniBand nor RoCE";
        }
        return device.limits().maxSharedReceives() == 0 ? "has no shared receive queues" : null;
    }

    @Override
    protected void limitTo(byte[] offer, PathChoice choice) throws LaneException {
        RcAddress server = RcAddress.parse(offer);
        choice.to(server.gid(), server.gidType());
    }

    @Override
    protected Nic<?> newNic(Nic.Setup setup) throws IOException {
        return new RcNic(
                this,
                setup,
                setup.sizes(Frame.MAX_PAYLOAD_BYTES, setup.device.limits().maxSharedReceives()));
    }
}
