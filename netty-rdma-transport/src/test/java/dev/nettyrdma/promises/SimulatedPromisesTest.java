package dev.nettyrdma.promises;

import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** The contracts of {@link PromisesTest}, on the simulated NIC. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SimulatedPromisesTest {
    @Nested
    @ParameterizedClass
    @EnumSource(names = {"RC", "SRD"})
    class FileRegions extends FileRegionContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"RC", "SRD"})
    class HeapBuffers extends HeapBufferContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"RC", "SRD"})
    class Delivery extends DeliveryContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"RC", "SRD"})
    class Events extends EventContract {
        /** Loops spread over both EFAs, and on one without completion events a loop must wake to poll. */
        @Test
        @Override
        @SuppressWarnings("JUnitMethodInvoked") // JUnit runs only the override.
        void aLoopSleepsAfterItsChannelHasShutItsInputDown() throws Exception {
            SimNic.device("efa_1").set(Property.CQ_EVENTS, true);
            super.aLoopSleepsAfterItsChannelHasShutItsInputDown();
        }
    }

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"RC", "SRD"})
    class Limits extends LimitContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"RC", "SRD"})
    class PeerTimeout extends PeerTimeoutContract {}
}
