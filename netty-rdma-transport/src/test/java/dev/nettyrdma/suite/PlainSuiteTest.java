package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;

/** Both ends are ours, but the client sends no hello. */
class PlainSuiteTest extends StreamSuite {
    @Override
    Lane lane() {
        return Lane.PLAIN;
    }
}
