package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;
import org.junit.jupiter.api.Tag;

@Tag("full")
class SrdWithoutWriteDirectTest extends SimulatedContracts {
    SrdWithoutWriteDirectTest() {
        super(new Fabric(Lane.SRD, true, false));
    }
}
