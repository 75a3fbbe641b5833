package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Scale;

class ShmSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.SHM;
    }

    @Override
    boolean isExhaustive() {
        return Scale.FULL;
    }
}
