package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;

class TcpDirectTest extends Contracts {
    TcpDirectTest() {
        super(new Fabric(Lane.TCP, false, false));
    }
}
