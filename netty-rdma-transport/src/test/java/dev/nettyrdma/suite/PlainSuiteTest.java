package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import org.junit.jupiter.api.Tag;

/** Both ends are ours, but the client sends no hello. */
@Tag("full")
class PlainSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.PLAIN;
    }
}
