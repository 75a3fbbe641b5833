package dev.nettyrdma.dropin;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class EventLoopTest {
    @Nested
    class Shm extends EventLoopContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    class Tcp extends EventLoopContract {
        Tcp() {
            super(Lane.TCP);
        }
    }

    @Nested
    class Plain extends EventLoopContract {
        Plain() {
            super(Lane.PLAIN);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends EventLoopContract {
        SimulatedRc() {
            super(Lane.RC);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends EventLoopContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }
    }
}
