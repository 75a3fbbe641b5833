package dev.nettyrdma.dropin;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class SmallWriteTest {
    @Nested
    class Shm extends SmallWriteContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    class Tcp extends SmallWriteContract {
        Tcp() {
            super(Lane.TCP);
        }
    }

    @Nested
    class Plain extends SmallWriteContract {
        Plain() {
            super(Lane.PLAIN);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends SmallWriteContract {
        SimulatedRc() {
            super(Lane.RC);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends SmallWriteContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }
    }
}
