package dev.nettyrdma.internal.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Rdma.DoorbellType;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The process remembers each device's answer, so every test names a device of its own. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class DoorbellTest {
    private static final Logger LOG = Logger.getLogger(Doorbell.class.getName());

    private final List<String> logged = new CopyOnWriteArrayList<>();

    @BeforeEach
    void listen() {
        LOG.setLevel(Level.ALL);
        LOG.setFilter(entry -> {
            logged.add(entry.getLevel().getName() + " " + entry.getMessage());
            return false;
        });
    }

    @AfterEach
    void stopListening() {
        LOG.setFilter(null);
        LOG.setLevel(null);
    }

    @AfterEach
    void thePageIsFreed() {
        assertEquals(Map.of(), SimNic.liveObjects());
    }

    @Test
    void probesOnce() {
        add("bell_once");
        assertEquals(
                DoorbellType.WRITE_COMBINING,
                RdmaRuntime.get().devices().doorbell("bell_once").type());
        assertEquals(
                DoorbellType.WRITE_COMBINING,
                RdmaRuntime.get().devices().doorbell("bell_once").type());
        assertEquals(1, SimNic.calls("mlx5dv_devx_alloc_uar"));
        assertThat(logged).isEmpty();
    }

    @Test
    void fallsBackToNonCached() {
        add("bell_nc").set(Property.UAR_WC_ERRNO, SimNic.EOPNOTSUPP);
        Doorbell doorbell = RdmaRuntime.get().devices().doorbell("bell_nc");
        assertEquals(DoorbellType.NON_CACHED, doorbell.type());
        assertTrue(doorbell.detail().matches(".*flags 0x0.*errno 95.*"), doorbell.detail());
        assertEquals("", doorbell.explainCreationFailure());
        assertThat(logged).singleElement().asString().matches("FINE bell_nc: .*flags 0x0.*errno 95.*non-cached");
    }

    @Test
    void twoRefusalsAreNotFatal() {
        add("bell_none").set(Property.UAR_WC_ERRNO, SimNic.ENOMEM).set(Property.UAR_NC_ERRNO, SimNic.EINVAL);
        Doorbell doorbell = RdmaRuntime.get().devices().doorbell("bell_none");
        assertEquals(DoorbellType.UNKNOWN, doorbell.type());
        assertTrue(doorbell.detail().matches(".*errno 12.*flags 0x1.*errno 22.*"), doorbell.detail());
        assertTrue(doorbell.outOfPages());

        assertEquals(doorbell, RdmaRuntime.get().devices().doorbell("bell_none"));
        assertThat(logged)
                .satisfiesExactly(
                        line -> assertThat(line).matches("FINE bell_none: .*flags 0x0.*errno 12.*"),
                        line -> assertThat(line)
                                .matches("WARNING bell_none: .*flags 0x0.*errno 12.*flags 0x1.*errno 22.*"));
    }

    @Test
    void otherDevicesAreNotAsked() {
        add("bell_other").set(Property.MLX5, false);
        assertEquals(
                DoorbellType.NOT_MLX5,
                RdmaRuntime.get().devices().doorbell("bell_other").type());
        assertEquals(0, SimNic.calls("mlx5dv_is_supported"));
        assertFalse(RdmaRuntime.get().devices().doorbell("bell_absent").detail().isEmpty());
        assertThat(logged).isEmpty();
    }

    private static SimNicDevice add(String name) {
        return SimNic.addDevice(name, SimNic.Kind.ROCE);
    }
}
