package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Hardware;
import org.junit.jupiter.api.Tag;

@Tag("hardware")
class HardwareSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Hardware.lane();
    }
}
