package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import org.junit.jupiter.api.Tag;

@Tag("full")
class TcpSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.TCP;
    }
}
