package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LaneProvider.Prepared;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.os.SharedMemory;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Rings in a sealed memory file, for two ends on one host. */
public final class ShmLane implements LaneProvider {
    static final int MIN_RING_BYTES = 64 * 1024;
    static final int MAX_RING_BYTES = 64 << 20;

    /** For each direction, rounded down to a power of two. The server's value is used. */
    public static final Setting<Integer> RING_SIZE =
            Setting.of("shm.ringSize", Syntax.size(MIN_RING_BYTES, MAX_RING_BYTES), "512KiB");

    public static final Setting<String> DIRECTORY = Setting.of(
            "shm.directory",
            new Syntax<>(
                    "none, or the path of a directory, such as /run/netty-rdma",
                    ShmLane::parseDirectory,
                    text -> text.isEmpty() ? "none" : text),
            "");

    private final MappingBudget mappings = new MappingBudget();
    private final Supplier<UUID> hostId;

    /** {@code hostId} is equal in processes that can reach each other's abstract sockets. */
    public ShmLane(Supplier<UUID> hostId) {
        this.hostId = hostId;
    }

    private static String parseDirectory(String text) {
        return text.isEmpty() || text.equalsIgnoreCase("none")
                ? ""
                : Path.of(text).toString();
    }

    @Override
    public CompletableFuture<Prepared> prepare(LinkSite site, byte @Nullable [] offer) {
        return CompletableFuture.completedFuture(owner -> open(owner, offer));
    }

    private Link open(LinkOwner owner, byte @Nullable [] offer) throws LaneException {
        mappings.acquire(owner.loop().nanoTime());
        try {
            int ringBytes = Integer.highestOneBit(owner.settings().get(RING_SIZE));
            SocketDirectory directory = SocketDirectory.of(owner.settings());
            ShmHandshake handshake = offer == null
                    ? ShmHandshake.asServer(ringBytes, directory, hostId.get())
                    : ShmHandshake.asClient(offer, directory, hostId.get());
            return new ShmLink(owner, handshake, mappings);
        } catch (IOException e) {
            mappings.release();
            throw setupFailure(e);
        }
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(RING_SIZE, DIRECTORY);
    }

    /** Returns why this process cannot use the lane, or null if it can. */
    public static @Nullable LaneException unavailabilityCause() {
        try {
            SharedMemory.close(SharedMemory.createSealed("netty-rdma", MIN_RING_BYTES));
            ShmHandshake.asServer(MIN_RING_BYTES, null, new UUID(0, 0)).close();
            return null;
        } catch (IOException e) {
            return setupFailure(e);
        }
    }

    static LaneException setupFailure(IOException cause) {
        if (cause instanceof LaneException known) {
            return known;
        }
        String remedy = "; check ulimit -n, vm.max_map_count, and that memfd_create and Unix sockets are permitted";
        return new LaneException(Reason.SETUP, cause.getMessage() + remedy, cause);
    }
}
