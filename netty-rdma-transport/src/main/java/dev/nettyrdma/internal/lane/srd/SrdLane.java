package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicResources;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.verbs.EfaLimits;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import dev.nettyrdma.internal.verbs.Library;
import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Builds links over AWS EFA. libefa is loaded only once such a device has been found. */
public final class SrdLane extends NicLane {
    public SrdLane(NicResources resources) {
        super(Lane.SRD, resources);
    }

    @Override
    public Path choose(Inventory inventory, Settings settings) throws IOException {
        Path path = super.choose(inventory, settings);
        Library.EFA.load();
        return path;
    }

    @Override
    protected @Nullable String whyUnusable(DeviceInfo device) {
        return device.limits().isEfa() ? null : "is not an EFA device";
    }

    @Override
    protected Gid limitTo(byte[] offer, PathChoice choice) throws LaneException {
        Gid server = SrdAddress.parse(offer).gid();
        choice.near(List.of(server));
        return server;
    }

    @Override
    protected Nic<?> newNic(Nic.Setup setup) throws IOException {
        EfaLimits limits = EfaLimits.of(setup.device);
        NicSizes sizes = setup.sizes(limits.maxMessageBytes(), limits.maxReceives());
        int wanted = setup.settings().get(NicSettings.SRD_SEND_QUEUE_DEPTH);
        return new SrdNic(setup, sizes, limits, Math.min(wanted, Math.min(limits.maxSends(), sizes.sendCompletions())));
    }
}
