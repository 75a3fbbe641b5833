package dev.nettyrdma.internal.lane.nic;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import dev.nettyrdma.internal.verbs.PortInfo;
import java.net.InetAddress;
import java.util.List;
import org.junit.jupiter.api.Test;

class PathMemoryTest {
    private static final long SECOND_NS = 1_000_000_000;
    private static final InetAddress PEER = InetAddress.getLoopbackAddress();

    private final PathMemory memory = new PathMemory();
    private final Path path = new Path(
            new DeviceInfo("efa_0", false, 0, null, List.of()),
            new PortInfo(1, "active", true, "unspecified", 5, 0, 0, 0, false, List.of(), List.of(), null),
            null,
            "");

    @Test
    void aPairIsForgottenOnlyAMinuteAfterThePeersLastFailure() {
        for (int i = 1; i <= 16; i++) {
            memory.onFailed(
                    Lane.SRD,
                    PEER,
                    path,
                    new Gid(0, i),
                    new LaneException(Reason.TIMEOUT, "silent"),
                    5L * i * SECOND_NS);
        }

        assertThat(memory.sinceFailureNs(Lane.SRD, PEER, path, new Gid(0, 1), 139 * SECOND_NS))
                .isEqualTo(134 * SECOND_NS);
        assertThat(memory.sinceFailureNs(Lane.SRD, PEER, path, new Gid(0, 1), 140 * SECOND_NS))
                .isEqualTo(PathMemory.NEVER);
    }
}
