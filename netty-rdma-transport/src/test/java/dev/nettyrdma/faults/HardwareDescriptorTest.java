package dev.nettyrdma.faults;

import dev.nettyrdma.testing.Hardware;
import org.junit.jupiter.api.Tag;

@Tag("hardware")
class HardwareDescriptorTest extends AdapterDescriptorContract {
    HardwareDescriptorTest() {
        super(Hardware.lane());
    }
}
