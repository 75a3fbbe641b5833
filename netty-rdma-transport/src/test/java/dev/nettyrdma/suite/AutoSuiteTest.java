package dev.nettyrdma.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

/** Each connection moves from PLAIN to SHM in the middle of its test, if it lives that long. */
@Tag("full")
class AutoSuiteTest extends StreamSuite {
    private static long sentBefore;

    @BeforeAll
    static void count() {
        sentBefore = RdmaRuntime.get().stats().total(Lane.SHM, Counter.BYTES_SENT);
    }

    @AfterAll
    static void someDid() {
        assertThat(RdmaRuntime.get().stats().total(Lane.SHM, Counter.BYTES_SENT))
                .isGreaterThan(sentBefore);
    }

    @Override
    Lane lane() {
        return Lane.SHM;
    }

    @Override
    List<String> settings(boolean server) {
        return List.of("peers=auto");
    }
}
