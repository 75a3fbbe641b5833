package dev.nettyrdma.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import java.util.List;
import org.junit.jupiter.api.Tag;

@Tag("guest")
@Tag("full")
class SoftRoceCoreSuiteTest extends CoreSuite {
    /** The sockets stay on loopback; each end has a device of its own. */
    static List<String> acrossTheCable(boolean server) {
        assertThat(Await.IN_GUEST).as("running in the Soft-RoCE guest").isTrue();
        return List.of("lanes=rc", "device=" + (server ? "rxe1" : "rxe0"));
    }

    @Override
    Lane lane() {
        return Lane.RC;
    }

    @Override
    List<String> settings(boolean server) {
        return acrossTheCable(server);
    }
}
