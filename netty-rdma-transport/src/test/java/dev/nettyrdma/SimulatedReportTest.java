package dev.nettyrdma;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SimulatedReportTest {
    @AfterEach
    void nothingStaysOpen() {
        assertThat(SimNic.liveObjects()).isEmpty();
    }

    @Test
    void listsDevicesAndMarksThePathThatAConnectionTakes() throws Exception {
        assertThat(Lane.values()).allMatch(Rdma::isAvailable);
        String report = Rdma.report().toString();
        assertThat(report)
                .startsWith("At best, a connection uses shm within this host, and rc to another host.")
                .contains("port 1: active, Ethernet", "<- chosen for srd")
                .containsOnlyOnce("<- chosen for rc")
                .doesNotContain("null");
        try (Rig rig = new Rig("lanes=rc")) {
            Map<String, String> used = rig.pair(new Echo(), new Echo()).server().laneDetails();
            assertThat(report)
                    .contains("rc     yes: " + used.get("device") + " port 1 GID " + used.get("gidIndex"))
                    .contains(used.get("gid") + "  <- chosen for rc");
        }
    }

    @Test
    void namesEachDevicesFaultAndItsRemedy() {
        SimNic.device("mlx5_0").portDown();
        SimNic.device("mlx5_1").set(Property.OPEN_ERRNO, SimNic.EACCES);
        assertThat(Rdma.unavailabilityCause(Lane.RC))
                .hasMessageContainingAll("mlx5_0 port 1 is down", "check the cable", "access to /dev/infiniband");
        assertThat(Rdma.report().toString())
                .contains("and srd to another host", "port 1: down")
                .containsPattern("\n  mlx5_1: .*/dev/infiniband");
    }

    @ParameterizedTest
    @CsvSource({"auto, 0", "0x12, 1", "0x13,", "none of them,"})
    void tellsWhereAPortHasThePartition(String key, Integer index) {
        SimNic.removeAllDevices();
        SimNic.addDevice("ib0", SimNic.Kind.INFINIBAND).set(Property.SECOND_PKEY, 0x8012);
        System.setProperty("netty.rdma.pkey", key);
        try {
            Map<?, ?> device = (Map<?, ?>) ((List<?>) Rdma.report().asMap().get("devices")).getFirst();
            Map<?, ?> port = (Map<?, ?>) ((List<?>) device.get("ports")).getFirst();
            assertThat(port.get("pkeyIndex")).isEqualTo(index);
        } finally {
            System.clearProperty("netty.rdma.pkey");
        }
    }

    @Test
    void saysThatThereIsNoDevice() {
        SimNic.removeAllDevices();
        assertThat(Rdma.unavailabilityCause(Lane.SRD)).hasMessageContaining("no RDMA device found");
    }

    @Test
    void knowsTheSmallestBudget() {
        assertThat(Rdma.report(new RdmaIoHandlerConfig().set("pinnedMemory", "124k"))
                        .toString())
                .contains("rc     no: each loop needs to pin 128KiB, but the budget is 124KiB");
        assertThat(Rdma.report(new RdmaIoHandlerConfig().set("pinnedMemory", "128k"))
                        .toString())
                .contains("rc     yes");
    }

    /** The process remembers each device's answer, so these have names of their own. */
    @Test
    void tellsTheDoorbellType() {
        SimNic.addDevice("report_wc", SimNic.Kind.ROCE);
        SimNic.addDevice("report_nc", SimNic.Kind.ROCE).set(Property.UAR_WC_ERRNO, SimNic.EOPNOTSUPP);
        assertThat(Rdma.doorbellType("report_wc")).isEqualTo(Rdma.DoorbellType.WRITE_COMBINING);
        assertThat(Rdma.doorbellType("report_nc")).isEqualTo(Rdma.DoorbellType.NON_CACHED);
        assertThat(Rdma.doorbellType("efa_0")).isEqualTo(Rdma.DoorbellType.NOT_MLX5);
        assertThat(Rdma.report().toString()).contains("doorbell: non-cached (write-combining UAR");
    }
}
