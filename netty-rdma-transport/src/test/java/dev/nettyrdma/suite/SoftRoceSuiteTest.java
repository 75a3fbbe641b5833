package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

/** The whole suite on RC in the guest: {@code ./run test --guest-suite}. */
@Tag("guest-full")
class SoftRoceSuiteTest extends StreamSuite {
    private static final String TIMEOUT_MODE = "junit.jupiter.execution.timeout.mode";

    /** Netty allows some tests 3 s, and the guest is 20 times slower than a host. Its own timeout ends a hang. */
    @BeforeAll
    static void liftTimeouts() {
        System.setProperty(TIMEOUT_MODE, "disabled");
    }

    @AfterAll
    static void restoreTimeouts() {
        System.clearProperty(TIMEOUT_MODE);
    }

    @Override
    Lane lane() {
        return Lane.RC;
    }

    @Override
    List<String> settings(boolean server) {
        return SoftRoceCoreSuiteTest.acrossTheCable(server);
    }

    @Override
    boolean isExhaustive() {
        return true;
    }
}
