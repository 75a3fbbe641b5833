package dev.nettyrdma.dropin;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class SocketSemanticsTest {
    @Nested
    class Shm extends SocketSemanticsContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    class Tcp extends SocketSemanticsContract {
        Tcp() {
            super(Lane.TCP);
        }
    }

    @Nested
    class Plain extends SocketSemanticsContract {
        Plain() {
            super(Lane.PLAIN);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends SocketSemanticsContract {
        SimulatedRc() {
            super(Lane.RC);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends SocketSemanticsContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }
    }
}
