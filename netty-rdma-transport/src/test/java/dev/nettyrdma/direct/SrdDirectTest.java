package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;

class SrdDirectTest extends SimulatedContracts {
    SrdDirectTest() {
        super(new Fabric(Lane.SRD, true, true));
    }
}
