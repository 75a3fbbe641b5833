package dev.nettyrdma.faults;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class LoadTest {
    @Nested
    class Shm extends LoadContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    class Tcp extends LoadContract {
        Tcp() {
            super(Lane.TCP);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends LoadContract {
        SimulatedRc() {
            super(Lane.RC);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends LoadContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }
    }
}
