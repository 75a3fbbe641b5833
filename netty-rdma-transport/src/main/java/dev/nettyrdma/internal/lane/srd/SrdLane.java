package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.LoopNics;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.EfaLimits;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Library;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Builds links over AWS EFA. libefa is loaded only once such a device has been found. */
public final class SrdLane implements LaneProvider {
    /** Returns why the lane cannot be used on this machine with these settings, or null if it can. */
    public static @Nullable LaneException unavailabilityCause(Settings settings) {
        try {
            choose(Inventory.scan(), settings);
            return null;
        } catch (LaneException e) {
            return e;
        }
    }

    /** Returns the path that a connection would try first. */
    public static Path choose(Inventory inventory, Settings settings) throws LaneException {
        Path path = choice(settings).rank(inventory).getFirst();
        requireLibrary();
        return path;
    }

    @Override
    public Link open(LinkOwner owner, byte @Nullable [] offer) throws LaneException {
        if (offer != null) {
            SrdAddress.parse(offer);
        }
        LoopNics nics = LoopNics.of(owner.loop());
        LaneException first = null;
        for (Path path : nics.rank(choice(owner.settings()), owner)) {
            try {
                return nics.driver(path.device().name(), new Factory())
                        .open(owner, path.gid().gid());
            } catch (LaneException e) {
                first = first == null ? e : first;
            }
        }
        throw Objects.requireNonNull(first);
    }

    private static PathChoice choice(Settings settings) {
        return new PathChoice(settings, device -> device.limits().isEfa() ? null : "is not an EFA device");
    }

    private static void requireLibrary() throws LaneException {
        try {
            Library.EFA.load();
        } catch (IOException e) {
            Reason reason = e instanceof Library.MissingException ? Reason.NO_LIBRARY : Reason.SETUP;
            throw new LaneException(reason, Shortage.describe(e), e);
        }
    }

    /** For one use: {@link #create} follows {@link #sizes}. */
    private static final class Factory implements LoopNics.DriverFactory<SrdDriver> {
        private @Nullable EfaLimits limits;

        @Override
        public Lane lane() {
            return Lane.SRD;
        }

        @Override
        public Class<SrdDriver> type() {
            return SrdDriver.class;
        }

        @Override
        public NicSizes sizes(Loop loop, Device device) throws IOException {
            requireLibrary();
            limits = EfaLimits.of(device);
            return NicSizes.fit(
                    loop.settings(),
                    PinnedBudget.limitBytes(),
                    limits.maxMessageBytes(),
                    limits.maxReceives(),
                    device.limits().maxCompletions());
        }

        @Override
        public SrdDriver create(Nic nic) throws IOException {
            return new SrdDriver(nic, Objects.requireNonNull(limits));
        }
    }
}
