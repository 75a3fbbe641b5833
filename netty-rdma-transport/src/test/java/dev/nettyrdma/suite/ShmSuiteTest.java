package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;

class ShmSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.SHM;
    }

    @Override
    boolean isExhaustive() {
        return true;
    }
}
