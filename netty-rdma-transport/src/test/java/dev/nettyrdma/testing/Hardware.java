package dev.nettyrdma.testing;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import java.util.stream.Stream;

/** This machine's own adapter. {@code NETTY_RDMA_DEVICE} chooses among several. */
public final class Hardware {
    private Hardware() {}

    public static Lane lane() {
        return Stream.of(Lane.RC, Lane.SRD)
                .filter(Rdma::isAvailable)
                .findFirst()
                .orElseThrow(() -> new AssertionError(
                        "no adapter carries RC or SRD here; see ./run info", Rdma.unavailabilityCause(Lane.RC)));
    }
}
