package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LaneProvider.Prepared;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.link.Siblings;
import dev.nettyrdma.internal.loop.Loop;
import io.netty.buffer.UnpooledByteBufAllocator;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.IntStream;

/** What fake links share: the devices, who is where, and whether things may go wrong. */
final class FakeFabric {
    final World world;
    final Function<Loop, FakeLoop> loops;
    final List<FakeLink> links = new ArrayList<>();
    final UnpooledByteBufAllocator receiveSlots = new UnpooledByteBufAllocator(true);
    boolean faulty;
    int corruptOneIn;
    int faults;
    int lastKey;
    /** Transfers with a key that was withdrawn. On an adapter, each would fail the link under all its streams. */
    int refusedKeys;
    /** Frames of streams that joined a trunk which another had built. */
    int sharedFrames;
    /** Writes that had failed, and whose packets reached the peer's device later. */
    int lateWrites;

    private final List<FakeDevice> devices;

    FakeFabric(World world, Function<Loop, FakeLoop> loops) {
        this.world = world;
        this.loops = loops;
        devices = IntStream.rangeClosed(0, world.random.nextInt(3))
                .mapToObj(i -> new FakeDevice(this, "fake" + i))
                .toList();
    }

    LaneProvider provider(Lane lane) {
        return new LaneProvider() {
            @Override
            public CompletableFuture<Prepared> prepare(LinkSite site, byte[] offer) {
                List<FakeDevice> spare = spare(site);
                if (spare.isEmpty()) {
                    return CompletableFuture.failedFuture(new LaneException(LaneException.Reason.NO_DEVICE, "no room"));
                }
                FakeDevice device = spare.get(world.random.nextInt(spare.size()));
                Prepared prepared = owner -> open(lane, device, owner);
                return world.oneIn(2)
                        ? CompletableFuture.completedFuture(prepared)
                        : runSlowly(site.loop(), () -> prepared);
            }

            @Override
            public boolean hasSparePath(LinkSite site) {
                return !spare(site).isEmpty();
            }
        };
    }

    private List<FakeDevice> spare(LinkSite site) {
        Siblings siblings = site.siblings();
        return devices.stream()
                .filter(device -> siblings == null
                        || Collections.frequency(siblings.ports(), device.device()) < siblings.queuePairs())
                .toList();
    }

    private FakeLink open(Lane lane, FakeDevice device, LinkOwner owner) throws LaneException {
        maybeFail("open");
        FakeLink link = new FakeLink(this, lane, device, owner, links.size());
        links.add(link);
        world.actors.add(link);
        return link;
    }

    <T> CompletableFuture<T> runSlowly(Loop loop, Callable<T> call) {
        CompletableFuture<T> result = new CompletableFuture<>();
        loop.hold();
        world.after(
                world.size(20),
                () -> loops.apply(loop).run(() -> {
                    try {
                        result.complete(call.call());
                    } catch (Exception e) {
                        throw new AssertionError(e);
                    }
                    loop.release();
                }));
        return result;
    }

    void maybeFail(String call) throws LaneException {
        if (faulty && world.oneIn(8)) {
            faults++;
            throw new LaneException(LaneException.Reason.SETUP, call + " failed on purpose");
        }
    }

    /** Breaks or stalls a link that is open, working or still being built; or all the links of a device. */
    void harmALink() {
        List<FakeLink> open = links.stream().filter(link -> !link.closed).toList();
        if (!faulty || open.isEmpty()) {
            return;
        }
        faults++;
        FakeLink link = open.get(world.random.nextInt(open.size()));
        long untilNs = world.nowNs + 64L * world.size(26);
        switch (world.random.nextInt(5)) {
            case 0, 1 -> link.breakCable();
            case 2 -> link.stallUntil(untilNs);
            case 3 -> {
                link.stallUntil(untilNs);
                link.breakCable();
            }
            default -> {
                link.device.darkUntilNs = untilNs;
                world.after(untilNs - world.nowNs, () -> {});
            }
        }
    }

    /** Returns the number of registrations that are left once the caches have let go. */
    int close() {
        return devices.stream().mapToInt(FakeDevice::close).sum();
    }
}
