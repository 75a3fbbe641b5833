package dev.nettyrdma;

import dev.nettyrdma.testing.Hardware;
import dev.nettyrdma.testing.TwoProcessStreamContract;
import org.junit.jupiter.api.Tag;

/** Two processes on this machine's own adapter. */
@Tag("hardware")
class HardwareStreamTest extends TwoProcessStreamContract {
    @Override
    protected Lane lane() {
        return Hardware.lane();
    }
}
