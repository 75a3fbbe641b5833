package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;

class TcpSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.TCP;
    }
}
