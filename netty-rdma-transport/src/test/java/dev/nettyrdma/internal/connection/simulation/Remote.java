package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.internal.onesided.Exposure;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.onesided.Request;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import io.netty.channel.ChannelPromise;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** An {@link App}'s one-sided doings. Each region has one transfer at a time, so that its right contents are known at every moment. */
final class Remote {
    private static final byte FRESH = 1;
    private static final byte WRITTEN = 2;
    private static final byte REVOKED = 3;
    private static final byte REWRITTEN = 4;

    private static final class Region {
        Exposure exposure;
        MemorySegment memory;
        long id;
        boolean revoking;
        boolean revoked;
        boolean used;
        /** What the last write has left, or 0 while that is not known. */
        byte contents;
    }

    final List<String> violations = new ArrayList<>();
    int transfers;

    private final World world;
    private final App app;
    private final List<Region> regions = new ArrayList<>();
    private RdmaArena arena;

    Remote(World world, App app) {
        this.world = world;
        this.app = app;
    }

    void act() {
        OneSided oneSided = app.connection.oneSided();
        if (oneSided == null) {
            return;
        }
        Region theirs = app.other.remote.regions.stream()
                .filter(region -> !region.used)
                .findFirst()
                .orElse(null);
        if (world.oneIn(6) && !regions.isEmpty()) {
            Region region = regions.get(world.random.nextInt(regions.size()));
            region.revoking = true;
            app.connection.revoke(region.exposure);
        } else if (world.oneIn(8)) {
            oneSided.initiator().start(new Request(Request.Kind.FENCE, 0, 0, MemorySegment.NULL, app.promise()));
        } else if (theirs != null) {
            transfer(oneSided, theirs, world.oneIn(3) ? FRESH : WRITTEN);
            expose(oneSided);
        } else {
            expose(oneSided);
            expose(oneSided);
        }
    }

    private void expose(OneSided oneSided) {
        Region region = new Region();
        region.id = regions.size() + 1L;
        region.memory = allocate(world.size(19)).fill(FRESH);
        ChannelPromise revoked = app.promise();
        region.exposure = new Exposure(
                region.id,
                region.memory,
                Exposure.READ | Exposure.WRITE,
                RdmaRuntime.get().knownMemory().lease(region.memory.address(), region.memory.byteSize()),
                () -> {
                    region.revoked = true;
                    if (region.contents != 0 && !isAll(region.memory, region.contents)) {
                        violations.add("an old write landed over a newer one");
                    }
                    region.memory.fill(REVOKED);
                    revoked.setSuccess();
                });
        regions.add(region);
        oneSided.target().expose(region.exposure);
    }

    /** Reads the region if {@code value} is what it holds at first. Otherwise writes that, and then another. */
    private void transfer(OneSided oneSided, Region region, byte value) {
        region.used = true;
        region.contents = 0;
        boolean write = value != FRESH;
        MemorySegment local = allocate(region.memory.byteSize()).fill(write ? value : WRITTEN);
        ChannelPromise promise = app.promise().addListener(result -> {
            transfers += result.isSuccess() ? 1 : 0;
            if (result.isSuccess()
                    && (write ? !region.revoked && !isAll(region.memory, value) : !isAll(local, FRESH))) {
                violations.add("a remote " + (write ? "write" : "read") + " succeeded with wrong bytes");
            }
            String why = result.isSuccess() ? "" : String.valueOf(result.cause().getMessage());
            if (why.contains("no such region") && !region.revoking && !app.other.closing) {
                violations.add("a region that was never revoked was refused");
            }
            if (result.isSuccess() && write) {
                region.contents = value;
                if (value == REWRITTEN) {
                    world.latePackets.forEach(Runnable::run);
                }
                OneSided next = app.connection.oneSided();
                if (value == WRITTEN && next != null) {
                    transfer(next, region, REWRITTEN);
                }
            }
        });
        oneSided.initiator()
                .start(new Request(write ? Request.Kind.WRITE : Request.Kind.READ, region.id, 0, local, promise));
    }

    private MemorySegment allocate(long bytes) {
        arena = arena != null ? arena : new RdmaArena();
        return arena.allocate(bytes);
    }

    private static boolean isAll(MemorySegment memory, byte value) {
        byte[] expected = new byte[(int) memory.byteSize()];
        Arrays.fill(expected, value);
        return memory.mismatch(MemorySegment.ofArray(expected)) < 0;
    }

    void close() {
        if (!regions.stream().allMatch(region -> isAll(region.memory, REVOKED))) {
            violations.add("a region was written after it was revoked, or never revoked");
        }
        if (arena != null) {
            arena.close();
        }
    }
}
