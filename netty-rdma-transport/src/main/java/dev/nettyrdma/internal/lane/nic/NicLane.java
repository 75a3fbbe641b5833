package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LaneProvider.Prepared;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.link.Siblings;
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
                PathChoice choice = choiceFor(site, offer);
                List<Path> ranked = choice.rank(inventory);
                List<Path> paths = spare(site, choice, ranked);
                if (paths.isEmpty()) {
                    throw new LaneException(Reason.NO_DEVICE, "no port has room for another link");
                }
                return prepare(
                        site,
                        paths,
                        ranked.stream().map(each -> each.gid().gid()).toList(),
                        null);
            } catch (LaneException e) {
                if (e.reason().retryable()) {
                    resources.inventory.expireSoon();
                }
                return CompletableFuture.failedFuture(e);
            }
        });
    }

    /** Tries the paths in turn. {@code ports} are all that this end has. */
    private CompletableFuture<Prepared> prepare(
            LinkSite site, List<Path> paths, List<Gid> ports, @Nullable LaneException before) {
        if (paths.isEmpty()) {
            return CompletableFuture.failedFuture(Objects.requireNonNull(before));
        }
        LoopNics nics = nicsOf(site);
        Path path = paths.getFirst();
        return nics.get(path.device().name(), this)
                .thenCompose(nic -> nic.prepare(site, path, ports))
                .exceptionallyCompose(failure -> {
                    LaneException one = setupFailure(path.device().name(), SlowCalls.causeOf(failure));
                    nics.noteSetupFailure(path.device().name(), one);
                    return prepare(
                            site,
                            paths.subList(1, paths.size()),
                            ports,
                            before == null
                                    ? one
                                    : new LaneException(
                                            before.reason(), before.getMessage() + "; " + one.getMessage(), before));
                });
    }

    private static List<Path> spare(LinkSite site, PathChoice choice, List<Path> ranked) {
        Siblings siblings = site.siblings();
        return siblings == null ? ranked : RailChoice.spare(ranked, choice, RailList.of(site.settings()), siblings);
    }

    /** It goes by the last scan, and starts the next if that is due. */
    @Override
    public final boolean hasSparePath(LinkSite site) {
        if (Objects.requireNonNull(site.siblings()).lostLately()) {
            resources.inventory.expireSoon();
        }
        nicsOf(site).inventory();
        Inventory inventory = resources.inventory.last();
        try {
            PathChoice choice = choiceFor(site, null);
            List<Path> ranked = inventory == null ? List.of() : choice.rank(inventory);
            RailList rails = RailList.of(site.settings());
            if (!ranked.isEmpty() && ranked.size() < rails.expected()) {
                resources.warnings.warnOnce(
                        NicSettings.RAILS.property() + " is " + rails + ", but lane " + lane.label() + " can use only "
                                + ranked.stream().map(Path::name).sorted().toList()
                                + "; see './run info' or Rdma.report() for the other ports");
            }
            return !spare(site, choice, ranked).isEmpty();
        } catch (LaneException none) {
            return false;
        }
    }

    /** Paths that lately failed, with this peer or any, come last. */
    private PathChoice choiceFor(LinkSite site, byte @Nullable [] offer) throws LaneException {
        LoopNics nics = nicsOf(site);
        InetAddress peer = site.remoteAddress();
        PathChoice choice = new PathChoice(site.settings(), this::whyUnusable)
                .from(site.localAddress())
                .near(resources.paths.portsOf(lane, peer))
                .spreading(nics.number, nics.numaNode());
        Gid server = offer == null ? null : limitTo(offer, choice);
        return choice.avoiding(
                path -> Math.min(nics.sinceFailureNs(path.device().name()), sinceFailureNs(site, path, server)));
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
