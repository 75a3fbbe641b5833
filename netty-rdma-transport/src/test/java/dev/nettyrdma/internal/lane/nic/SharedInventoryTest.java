package dev.nettyrdma.internal.lane.nic;

import static dev.nettyrdma.internal.lane.nic.SharedInventory.LIFE_IN_DOUBT_NS;
import static dev.nettyrdma.internal.lane.nic.SharedInventory.LIFE_NS;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SharedInventoryTest {
    private final SharedInventory shared = new SharedInventory();
    private final Inventory first = shared.get(0);

    @Test
    void aScanLastsUntilItIsOld() {
        assertSame(first, shared.get(LIFE_NS - 1));
        assertNotSame(first, shared.get(LIFE_NS));
    }

    @Test
    void doubtCostsOneScan() {
        shared.doubt();
        assertSame(first, shared.get(LIFE_IN_DOUBT_NS - 1));
        Inventory second = shared.get(LIFE_IN_DOUBT_NS);
        assertNotSame(first, second);
        assertSame(second, shared.get(LIFE_NS));
    }

    @Test
    void aChangeEndsItAtOnce() {
        shared.forget();
        shared.doubt();
        assertNotSame(first, shared.get(-1));
    }

    @Test
    void itEndsWithItsLastUser() {
        shared.retain();
        shared.retain();
        shared.release();
        assertSame(first, shared.get(0));
        shared.release();
        assertNotSame(first, shared.get(0));
    }
}
