package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.LoopNics;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import java.net.InetAddress;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Builds RC links, on InfiniBand, RoCE and Soft-RoCE. */
public final class RcLane implements LaneProvider {
    public RcLane() {}

    /** Returns why no device here can carry RC under these settings, or null if one can. */
    public static @Nullable LaneException unavailabilityCause(Settings settings) {
        try {
            choose(Inventory.scan(), settings, null);
            return null;
        } catch (LaneException e) {
            return e;
        }
    }

    /** Returns the path that a listener on {@code localAddress}, if that is known, would offer first. */
    public static Path choose(Inventory inventory, Settings settings, @Nullable InetAddress localAddress)
            throws LaneException {
        PathChoice choice = new PathChoice(settings, RcLane::objection);
        return (localAddress == null ? choice : choice.from(localAddress))
                .rank(inventory)
                .getFirst();
    }

    @Override
    public Link open(LinkOwner owner, byte @Nullable [] offer) throws LaneException {
        LoopNics nics = LoopNics.of(owner.loop());
        PathChoice choice = new PathChoice(owner.settings(), RcLane::objection).from(owner.localAddress());
        if (offer != null) {
            RcAddress server = RcAddress.parse(offer);
            choice.to(server.gid(), server.gidType());
        }
        LaneException failure = null;
        for (Path path : nics.rank(choice, owner)) {
            try {
                return new RcLink(owner, nics.driver(path.device().name(), RcDriver.FACTORY), path);
            } catch (LaneException e) {
                nics.noteSetupFailure(path.device().name(), e);
                failure = failure == null
                        ? e
                        : new LaneException(failure.reason(), failure.getMessage() + "; " + e.getMessage(), failure);
            }
        }
        throw Objects.requireNonNull(failure);
    }

    private static @Nullable String objection(DeviceInfo device) {
        if (device.limits().isEfa()) {
            return "is an EFA, which has no RC; allow the srd lane";
        }
        if (!device.infiniBandTransport()) {
            return "is neither InfiniBand nor RoCE";
        }
        return device.limits().maxSharedReceives() == 0 ? "has no shared receive queues" : null;
    }
}
