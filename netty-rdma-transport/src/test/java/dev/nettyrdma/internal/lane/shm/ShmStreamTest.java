package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.TwoProcessStreamContract;

class ShmStreamTest extends TwoProcessStreamContract {
    @Override
    protected Lane lane() {
        return Lane.SHM;
    }
}
