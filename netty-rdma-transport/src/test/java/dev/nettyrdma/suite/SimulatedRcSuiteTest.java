package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
@Tag("full")
class SimulatedRcSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.RC;
    }
}
