package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.TwoProcessStreamContract;

class TcpStreamTest extends TwoProcessStreamContract {
    @Override
    protected Lane lane() {
        return Lane.TCP;
    }
}
