package dev.nettyrdma.internal.lane.nic;

import static dev.nettyrdma.internal.lane.nic.InventoryCache.LIFE_NS;
import static dev.nettyrdma.internal.lane.nic.InventoryCache.SHORT_LIFE_NS;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
class InventoryCacheTest {
    private final InventoryCache shared = new InventoryCache(RdmaRuntime.get().devices());
    private final Inventory first = shared.get(0);

    @Test
    void aScanLastsUntilItIsOld() {
        assertSame(first, shared.get(LIFE_NS - 1));
        assertNotSame(first, shared.get(LIFE_NS));
    }

    @Test
    void doubtCostsOneScan() {
        shared.expireSoon();
        assertSame(first, shared.get(SHORT_LIFE_NS - 1));
        Inventory second = shared.get(SHORT_LIFE_NS);
        assertNotSame(first, second);
        assertSame(second, shared.get(LIFE_NS));
    }

    @Test
    void aChangeEndsItAtOnce() {
        shared.expire();
        shared.expireSoon();
        assertNotSame(first, shared.get(-1));
    }

    @Test
    void itCanBeCleared() {
        shared.clear();
        assertNotSame(first, shared.get(0));
    }
}
