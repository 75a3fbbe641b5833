package dev.nettyrdma.faults;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import java.time.Duration;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

class CloseTest {
    @Nested
    class Shm extends CloseContract {
        Shm() {
            super(Lane.SHM);
        }
    }

    @Nested
    class Tcp extends CloseContract {
        Tcp() {
            super(Lane.TCP);
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedRc extends CloseContract {
        SimulatedRc() {
            super(Lane.RC);
        }

        /** Otherwise a send arrives inside its post, and no close finds one in flight. */
        @BeforeEach
        void delay() {
            SimNic.delaySends(Duration.ofNanos(50_000));
        }
    }

    @Nested
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    class SimulatedSrd extends CloseContract {
        SimulatedSrd() {
            super(Lane.SRD);
        }

        @BeforeEach
        void reorder() {
            SimNic.reorder(33, 16, 16);
        }
    }
}
