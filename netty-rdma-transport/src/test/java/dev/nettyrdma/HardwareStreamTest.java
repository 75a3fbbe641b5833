package dev.nettyrdma;

import dev.nettyrdma.testing.TwoProcessStreamContract;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;

/** Two processes on this machine's own adapter. {@code NETTY_RDMA_DEVICE} chooses among several. */
@Tag("hardware")
class HardwareStreamTest extends TwoProcessStreamContract {
    @Override
    protected Lane lane() {
        return Stream.of(Lane.RC, Lane.SRD)
                .filter(Rdma::isAvailable)
                .findFirst()
                .orElseThrow(() -> new AssertionError(
                        "no adapter carries RC or SRD here; see ./run info", Rdma.unavailabilityCause(Lane.RC)));
    }
}
