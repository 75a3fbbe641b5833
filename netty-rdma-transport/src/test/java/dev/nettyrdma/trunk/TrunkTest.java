package dev.nettyrdma.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class TrunkTest {
    @Nested
    class Shm extends TrunkContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends AdapterTrunkContract {
        SimulatedRc() {
            super(Lane.RC);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends AdapterTrunkContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }
    }
}
