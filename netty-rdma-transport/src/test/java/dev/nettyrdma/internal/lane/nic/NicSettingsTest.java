package dev.nettyrdma.internal.lane.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.settings.Settings;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NicSettingsTest {
    @ParameterizedTest
    @CsvSource({"mlx5_0:1, mlx5_0, 1", "=mlx5_0:2, mlx5_0, 2", "=mlx5_0, mlx5_0, -1", "ALL, '', -1", "auto, '', -1"})
    void theDeviceIsReadAsUcxAndNcclUsersTypeIt(String text, String name, int port) throws LaneException {
        Settings typed = new Settings().parse(NicSettings.DEVICE, text);
        Settings option = new Settings().set(NicSettings.DEVICE, text);
        System.setProperty(NicSettings.DEVICE.property(), text);
        try {
            for (Settings settings : List.of(typed, option, new Settings())) {
                assertThat(NicSettings.deviceName(settings)).isEqualTo(name);
                assertThat(NicSettings.port(settings)).isEqualTo(port);
            }
        } finally {
            System.clearProperty(NicSettings.DEVICE.property());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mlx5_0:1,mlx5_1:1", "^mlx5_1", "^=mlx5_1", "mlx5_0:", "mlx5_0:0", "mlx5_0:256", ":1"})
    void otherFormsAreRefusedWithTheCause(String text) {
        assertThatThrownBy(() -> new Settings().parse(NicSettings.DEVICE, text))
                .hasMessageContainingAll("netty.rdma.device", text, "mlx5_0:1", "a list", "exclusion with ^");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "auto|auto",
                "ALL|auto",
                "on|auto",
                "off|1",
                "2|2",
                "+2|2",
                "0x2|2",
                "mlx5_0|mlx5_0",
                "mlx5_0,mlx5_1|mlx5_0,mlx5_1",
                "mlx5_0:1, mlx5_1:1,|mlx5_0:1,mlx5_1:1",
                "=mlx5_0,mlx5_1|mlx5_0,mlx5_1",
                "[mlx5_0, mlx5_1]|mlx5_0,mlx5_1",
                "mlx5_0 mlx5_1 mlx5_0|mlx5_0,mlx5_1"
            })
    void railsAreReadAsPeopleTypeThem(String text, String meaning) {
        assertThat(new Settings().parse(NicSettings.RAILS, text).get(NicSettings.RAILS))
                .isEqualTo(meaning);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"0", "-1", "33", "1.5", "0,1", "2 rails", "^mlx5_1", "mlx5_0,auto", "mlx5_0,2", "mlx5_0:0", ","})
    void otherRailsAreRefusedWithTheForms(String text) {
        assertThatThrownBy(() -> new Settings().parse(NicSettings.RAILS, text))
                .hasMessageContainingAll("netty.rdma.rails", text, "mlx5_0,mlx5_1:1");
    }
}
