package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicResources;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.settings.Warnings;
import dev.nettyrdma.internal.verbs.DeviceLimits;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Builds RC links, on InfiniBand, RoCE and Soft-RoCE. */
public final class RcLane extends NicLane {

    final UdpPorts udpPorts = new UdpPorts(Warnings.toLogger(UdpPorts.class.getName()));
    /** See {@link RcAddress#process}. Random, because process ids repeat across containers. */
    final int process = ThreadLocalRandom.current().nextInt();

    public RcLane(NicResources resources) {
        super(Lane.RC, resources);
    }

    @Override
    protected @Nullable String whyUnusable(DeviceInfo device) {
        if (device.limits().isEfa()) {
            return "is an EFA, which has no RC; allow the srd lane";
        }
        return device.infiniBandTransport()
                ? null
                : "is neither InfiniBand nor RoCE; if it is iWARP, switch it to RoCE mode (on Intel E810, with devlink's enable_roce), or stay on tcp";
    }

    @Override
    protected Gid limitTo(byte[] offer, PathChoice choice) throws LaneException {
        RcAddress server = RcAddress.parse(offer);
        choice.to(server.gid(), server.gidType());
        return server.gid();
    }

    @Override
    protected Nic<?> newNic(Nic.Setup setup) throws IOException {
        DeviceLimits limits = setup.device.limits();
        int maxReceives = limits.maxSharedReceives() > 0 ? limits.maxSharedReceives() : limits.maxQueueDepth();
        return new RcNic(this, setup, setup.sizes(Frame.MAX_PAYLOAD_BYTES, maxReceives));
    }
}
