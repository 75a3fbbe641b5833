package dev.nettyrdma.network;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class UpgradeTest {
    @Nested
    class Shm extends UpgradeContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends UpgradeContract {
        SimulatedRc() {
            super(Lane.RC);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends UpgradeContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }
    }
}
