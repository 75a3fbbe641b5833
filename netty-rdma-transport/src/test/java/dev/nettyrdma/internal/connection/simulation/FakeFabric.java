package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Registrar;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** What fake links share: who is where, registered memory, and whether things may go wrong. */
final class FakeFabric implements Registrar {
    private record Range(long address, long length, int access) {}

    final World world;
    final Function<Loop, FakeLoop> loops;
    final List<FakeLink> links = new ArrayList<>();
    boolean faulty;
    int corruptOneIn;
    int faults;
    /** Transfers with a key that was withdrawn. On an adapter, each would fail the link under all its streams. */
    int refusedKeys;
    /** Frames of streams that joined a trunk which another had built. */
    int sharedFrames;

    private final Map<Integer, Range> registered = new HashMap<>();
    private final List<Runnable> whenUnused = new ArrayList<>();
    private int lastKey;

    FakeFabric(World world, Function<Loop, FakeLoop> loops) {
        this.world = world;
        this.loops = loops;
    }

    LaneProvider provider(Lane lane) {
        return (_, _) -> CompletableFuture.completedFuture(owner -> {
            maybeFail("open");
            FakeLink link = new FakeLink(this, lane, owner, links.size());
            links.add(link);
            world.actors.add(link);
            return link;
        });
    }

    void maybeFail(String call) throws LaneException {
        if (faulty && world.oneIn(8)) {
            faults++;
            throw new LaneException(LaneException.Reason.SETUP, call + " failed on purpose");
        }
    }

    /** Breaks a link that is open, working or still being built. */
    void breakALink() {
        List<FakeLink> open = links.stream().filter(link -> !link.closed).toList();
        if (faulty && !open.isEmpty()) {
            faults++;
            open.get(world.random.nextInt(open.size())).breakCable();
        }
    }

    boolean admits(int key, long address, long length, int access) {
        Range range = registered.get(key);
        return range != null
                && (range.access & access) == access
                && address >= range.address
                && address - range.address <= range.length - length;
    }

    /** Returns the number of registrations that are left once the caches have let go. */
    int close() {
        whenUnused.forEach(Runnable::run);
        return registered.size();
    }

    @Override
    public String device() {
        return "fake";
    }

    @Override
    public Registration register(long address, long length, int access) {
        int key = ++lastKey;
        registered.put(key, new Range(address, length, access));
        return new Registration() {
            @Override
            public int localKey() {
                return key;
            }

            @Override
            public int remoteKey() {
                return key;
            }

            @Override
            public void close() {
                registered.remove(key);
            }
        };
    }

    @Override
    public void whenUnused(Runnable action) {
        whenUnused.add(action);
    }
}
