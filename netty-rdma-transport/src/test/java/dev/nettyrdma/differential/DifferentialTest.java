package dev.nettyrdma.differential;

import static org.junit.jupiter.api.Assertions.fail;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.slf4j.LoggerFactory;

/**
 * Runs random scripts on epoll and on each lane, and compares what both applications saw. It uses the public API only.
 *
 * <p>System properties under {@code differential.}: {@code first} and {@code seeds} pick the seeds, {@code lanes}
 * replaces a test's lanes, {@code workers} is how many seeds run at once, {@code patience} is the seconds after which a
 * wait gives up, and {@code maxDifferences} is how many end the test.
 */
@Timeout(value = 1, unit = TimeUnit.DAYS) // Any number of seeds may be asked for, and each wait has its own limit.
class DifferentialTest {
    /** Netty warns of the released buffers and cancelled promises that scripts use. */
    private static final Logger CHANNEL_LOG = (Logger) LoggerFactory.getLogger("io.netty.channel");

    @BeforeAll
    static void muteWarnings() {
        CHANNEL_LOG.setLevel(Level.ERROR);
    }

    @AfterAll
    static void restoreWarnings() {
        CHANNEL_LOG.setLevel(null);
    }

    /** A failure here is a fault of the test: a script whose outcome depends on timing. */
    @Test
    void epollAgreesWithItself() throws Exception {
        assertNoDifferences(Arrays.asList((Lane) null));
    }

    @Test
    void hostLanesAgreeWithEpoll() throws Exception {
        assertNoDifferences(lanes("shm,tcp,plain"));
    }

    @Test
    @Tag("sim")
    @ExtendWith(SimNicExtension.class)
    void simulatedNicLanesAgreeWithEpoll() throws Exception {
        assertNoDifferences(lanes("rc,srd"));
    }

    private static List<Lane> lanes(String byDefault) {
        return Arrays.stream(System.getProperty("differential.lanes", byDefault).split(",", -1))
                .map(name -> Lane.valueOf(name.strip().toUpperCase(Locale.ROOT)))
                .toList();
    }

    private static void assertNoDifferences(List<Lane> lanes) throws Exception {
        List<String> differences = Comparison.differences(lanes);
        if (!differences.isEmpty()) {
            fail(differences.size() + " runs differ from epoll's\n\n" + String.join("\n\n", differences));
        }
    }
}
