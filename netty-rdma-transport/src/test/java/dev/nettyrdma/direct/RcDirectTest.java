package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;

class RcDirectTest extends SimulatedContracts {
    RcDirectTest() {
        super(new Fabric(Lane.RC, true, true));
    }
}
