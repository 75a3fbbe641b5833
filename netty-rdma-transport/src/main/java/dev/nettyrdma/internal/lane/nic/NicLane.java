package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import dev.nettyrdma.internal.verbs.Library;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A lane that uses an adapter. It chooses a device, and opens the link on the loop's {@link Nic} for that device. */
public abstract class NicLane implements LaneProvider {
    final Lane lane;
    private final NicResources resources;

    protected NicLane(Lane lane, NicResources resources) {
        this.lane = lane;
        this.resources = resources;
    }

    /** Returns why the lane cannot use a device, or null if it can. */
    protected abstract @Nullable String whyUnusable(DeviceInfo device);

    /** Checks the server's untrusted address, and limits the choice to the paths that can reach it. */
    protected abstract void limitTo(byte[] offer, PathChoice choice) throws LaneException;

    protected abstract Nic<?> newNic(Nic.Setup setup) throws IOException;

    /** Returns the path that a link would try first, if its socket's address had no say. */
    public Path choose(Inventory inventory, Settings settings) throws IOException {
        return new PathChoice(settings, this::whyUnusable).rank(inventory).getFirst();
    }

    @Override
    public final Link open(LinkOwner owner, byte @Nullable [] offer) throws LaneException {
        PathChoice choice = new PathChoice(owner.settings(), this::whyUnusable).from(owner.localAddress());
        if (offer != null) {
            limitTo(offer, choice);
        }
        LoopNics nics = owner.loop().local(LoopNics.class, loop -> new LoopNics(loop, resources));
        LaneException all = null;
        for (Path path : nics.rank(choice, owner)) {
            String device = path.device().name();
            try {
                return nics.get(device, this).open(owner, path);
            } catch (IOException | OutOfMemoryError e) {
                LaneException one = setupFailure(device, e);
                nics.noteSetupFailure(device, one);
                all = all == null
                        ? one
                        : new LaneException(all.reason(), all.getMessage() + "; " + one.getMessage(), all);
            }
        }
        throw Objects.requireNonNull(all);
    }

    @Override
    public final List<Setting<?>> settings() {
        return NicSettings.OF_LINK;
    }

    /** Words a failure to set something up on a device. */
    public static LaneException setupFailure(String device, Throwable cause) {
        return switch (cause) {
            case LaneException worded -> worded;
            case PinnedBudget.ExceededException e ->
                new LaneException(Reason.MEMLOCK, device + " " + e.getMessage(), e);
            case Library.MissingException e -> new LaneException(Reason.NO_LIBRARY, Shortage.describe(e), e);
            default -> new LaneException(Reason.SETUP, device + ": " + Shortage.describe(cause), cause);
        };
    }
}
