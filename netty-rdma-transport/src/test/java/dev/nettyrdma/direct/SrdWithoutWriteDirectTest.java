package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;

class SrdWithoutWriteDirectTest extends SimulatedContracts {
    SrdWithoutWriteDirectTest() {
        super(new Fabric(Lane.SRD, true, false));
    }
}
