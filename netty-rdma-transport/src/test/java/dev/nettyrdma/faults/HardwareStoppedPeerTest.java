package dev.nettyrdma.faults;

import dev.nettyrdma.testing.Hardware;
import org.junit.jupiter.api.Tag;

@Tag("hardware")
class HardwareStoppedPeerTest extends StoppedPeerContract {
    HardwareStoppedPeerTest() {
        super(Hardware.lane());
    }
}
