package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.memory.Registrar;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** Registers large pieces of the application's memory with a trunk's devices, off the loop and one piece at a time. */
final class SlowPins {
    private final Loop loop;
    private final Rails rails;
    private final Set<TrunkStream> waiting = new LinkedHashSet<>(0);

    SlowPins(Loop loop, Rails rails) {
        this.loop = loop;
        this.rails = rails;
    }

    /** See {@link StreamAccess#prepare}. */
    boolean prepare(TrunkStream stream, DirectAccess link, long address) {
        KnownMemory known = link.knownMemory();
        boolean slow = false;
        for (Rail rail : rails.all()) {
            slow |= rails.isUsable(rail) && known.isSlowToPin(rail.direct().registrar(), address);
        }
        if (slow && waiting.add(stream) && waiting.size() == 1) {
            List<Registrar> devices = Arrays.stream(rails.all())
                    .filter(rails::isUsable)
                    .map(rail -> rail.direct().registrar())
                    .toList();
            // All are held together, or with a small cache each would evict the other.
            link.runSlowly(() -> devices.stream()
                            .map(device -> known.pinAhead(device, address))
                            .filter(Objects::nonNull)
                            .toList())
                    .whenComplete((pins, _) -> onPinned(pins == null ? List.of() : pins));
        }
        return !slow;
    }

    private void onPinned(List<Pin> pins) {
        waiting.forEach(TrunkStream::wake);
        waiting.clear();
        // After the streams have had their turn, since the cache may have no room for these.
        loop.defer(new Task(() -> pins.forEach(Pin::release)));
    }
}
