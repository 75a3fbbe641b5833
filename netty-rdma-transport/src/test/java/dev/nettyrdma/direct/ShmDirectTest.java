package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;

class ShmDirectTest extends Contracts {
    ShmDirectTest() {
        super(new Fabric(Lane.SHM, false, false));
    }
}
