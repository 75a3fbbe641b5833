package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LaneProvider.Prepared;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import dev.nettyrdma.internal.verbs.Library;
import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A lane that uses an adapter. It chooses a port, and prepares the link on the loop's {@link Nic} for that device. */
public abstract class NicLane implements LaneProvider {
    final Lane lane;
    private final NicResources resources;

    protected NicLane(Lane lane, NicResources resources) {
        this.lane = lane;
        this.resources = resources;
    }

    /** Returns why the lane cannot use a device, or null if it can. */
    protected abstract @Nullable String whyUnusable(DeviceInfo device);

    /** Checks the server's untrusted address, limits the choice to the paths that can reach it, and returns its GID. */
    protected abstract Gid limitTo(byte[] offer, PathChoice choice) throws LaneException;

    /** A slow call, off the loop. */
    protected abstract Nic<?> newNic(Nic.Setup setup) throws IOException;

    /** Returns the path that a link would try first, if its socket's address had no say. */
    public Path choose(Inventory inventory, Settings settings) throws IOException {
        return new PathChoice(settings, this::whyUnusable).rank(inventory).getFirst();
    }

    @Override
    public final CompletableFuture<Prepared> prepare(LinkSite site, byte @Nullable [] offer) {
        LoopNics nics = nicsOf(site);
        return nics.inventory().thenCompose(inventory -> {
            try {
                List<Path> paths = rank(site, offer, inventory);
                return prepare(site, paths, 0, null);
            } catch (LaneException e) {
                if (e.reason().retryable()) {
                    resources.inventory.expireSoon();
                }
                return CompletableFuture.failedFuture(e);
            }
        });
    }

    /** Tries the paths in turn, from {@code index} on. */
    private CompletableFuture<Prepared> prepare(
            LinkSite site, List<Path> paths, int index, @Nullable LaneException before) {
        if (index == paths.size()) {
            return CompletableFuture.failedFuture(Objects.requireNonNull(before));
        }
        LoopNics nics = nicsOf(site);
        Path path = paths.get(index);
        List<Gid> ports = paths.stream().map(each -> each.gid().gid()).toList();
        return nics.get(path.device().name(), this)
                .thenCompose(nic -> nic.prepare(site, path, ports))
                .exceptionallyCompose(failure -> {
                    LaneException one = setupFailure(path.device().name(), SlowCalls.causeOf(failure));
                    nics.noteSetupFailure(path.device().name(), one);
                    return prepare(
                            site,
                            paths,
                            index + 1,
                            before == null
                                    ? one
                                    : new LaneException(
                                            before.reason(), before.getMessage() + "; " + one.getMessage(), before));
                });
    }

    /** Returns the paths for the next link, the best first. Those that lately failed, with this peer or any, come last. */
    private List<Path> rank(LinkSite site, byte @Nullable [] offer, Inventory inventory) throws LaneException {
        LoopNics nics = nicsOf(site);
        InetAddress peer = site.remoteAddress();
        PathChoice choice = new PathChoice(site.settings(), this::whyUnusable)
                .from(site.localAddress())
                .near(resources.paths.portsOf(lane, peer))
                .spreading(nics.number, nics.numaNode);
        Gid server = offer == null ? null : limitTo(offer, choice);
        return choice.avoiding(
                        path -> Math.min(nics.sinceFailureNs(path.device().name()), sinceFailureNs(site, path, server)))
                .rank(inventory);
    }

    @Override
    public final @Nullable LaneException knownFailure(LinkSite site) {
        LaneException last = resources.paths.lastSlowFailure(lane, site.remoteAddress());
        return last == null || hasUntriedPath(site, null) ? null : last;
    }

    @Override
    public final boolean hasUntriedPath(LinkSite site, byte @Nullable [] offer) {
        Inventory inventory = resources.inventory.last();
        try {
            PathChoice choice = new PathChoice(site.settings(), this::whyUnusable);
            Gid server = offer == null ? null : limitTo(offer, choice);
            return inventory != null
                    && choice.rank(inventory).stream()
                            .anyMatch(path -> sinceFailureNs(site, path, server) == PathMemory.NEVER);
        } catch (LaneException none) {
            return false;
        }
    }

    private long sinceFailureNs(LinkSite site, Path path, @Nullable Gid server) {
        long nowNs = site.loop().nanoTime();
        return server == null
                ? resources.paths.sinceFailureNs(lane, site.remoteAddress(), path, nowNs)
                : resources.paths.sinceFailureNs(lane, site.remoteAddress(), path, server, nowNs);
    }

    private LoopNics nicsOf(LinkSite site) {
        return site.loop().local(LoopNics.class, loop -> new LoopNics(loop, resources));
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
