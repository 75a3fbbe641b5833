package dev.nettyrdma.internal.settings;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class SyntaxTest {
    private static final Setting<Integer> SIZE = Setting.of("size", Syntax.size(1, 1 << 30), "1");
    private static final Setting<Duration> TIME = Setting.of("time", Syntax.duration("0", "24h"), "0");
    private static final Setting<Integer> NUMBER = NicSettings.UDP_SPORT_BASE;
    private static final Setting<Boolean> FLAG = ConnectionSettings.ZERO_COPY_RECEIVE;
    private static final Setting<List<Lane>> LANES = ConnectionSettings.LANES;

    static Stream<Arguments> good() {
        return Stream.of(
                        forms(
                                SIZE, 65536, "65536", "65_536", "0x10000", "64k", "64K", "64 kB", "64KiB", "64Ki",
                                "+64k"),
                        forms(SIZE, 65536, "65536 bytes", "65536B", "64\u00a0KiB", "64\u202fk", "\uff16\uff14\uff4b"),
                        forms(SIZE, 1 << 20, "1MiB", "1m", "1MB", "1024k"),
                        forms(SIZE, 1536, "1.5k"),
                        forms(
                                TIME,
                                Duration.ofNanos(50_000),
                                "50us",
                                "50 US",
                                "50\u00b5s",
                                "50\u03bcs",
                                ".05ms",
                                "50usec"),
                        forms(
                                TIME,
                                Duration.ofSeconds(90),
                                "90s",
                                "1.5min",
                                "1.5m",
                                "90 seconds",
                                "PT1M30S",
                                "90000ms"),
                        forms(TIME, Duration.ZERO, "0", "0s"),
                        forms(NUMBER, 49152, "49152", "0xC000", "0XC000", "0xc000", "49_152", "049152"),
                        forms(NicSettings.GID_INDEX, Syntax.AUTO, "auto", "AUTO"),
                        forms(NicSettings.DEVICE, "mlx5_0", "mlx5_0"),
                        forms(NicSettings.DEVICE, "", "Auto"),
                        forms(FLAG, true, "true", "True", "YES", "on", "1"),
                        forms(FLAG, false, "false", "No", "OFF", "0"),
                        forms(LANES, List.of(Lane.RC, Lane.TCP), "rc,tcp", "RC, Tcp", "rc tcp", "rc;tcp", "rc,,tcp,rc"),
                        forms(LANES, List.of(Lane.RC, Lane.TCP), "[RC, TCP]", "[\"rc\", \"tcp\"]", "'rc','tcp'"),
                        forms(LANES, List.of(Lane.RC, Lane.TCP), "rc,\u00a0tcp", "rc\uff0ctcp", "rc,\ntcp"))
                .flatMap(forms -> forms);
    }

    static Stream<Arguments> bad() {
        return Stream.of(
                        forms(
                                SIZE,
                                "64k",
                                "0",
                                "-1",
                                "2GiB",
                                "k",
                                "64x",
                                "1.5",
                                "0.0001k",
                                "1e3",
                                "0x",
                                "9".repeat(30)),
                        // Each of these has two readings.
                        forms(SIZE, "64k", "64.000", "64,000", "1,5k", "64 000", "2\u00b2k"),
                        forms(TIME, "50us", "50", "-1s", "PT-1S", "25h", "0.5ns", "1,5s", "soon", "P1Y", "P999999999D"),
                        forms(NUMBER, "0 to 65535", "65536", "-1", "C000", "1.0", "0x-1", "0xFFFFFFFFFFFFFFFF", "1 2"),
                        forms(FLAG, "true or false", "maybe", "2", "\"true"),
                        forms(NicSettings.GID_INDEX, "auto, or a whole number", "-1", "256"),
                        forms(NicSettings.DEVICE, "a name", "mlx5_0,mlx5_1", "../mlx5_0"),
                        forms(LANES, "shm, rc, srd and tcp", ",", "[]", "rdma", "rc,plain", "rc # only"))
                .flatMap(forms -> forms);
    }

    @ParameterizedTest
    @MethodSource("good")
    void readsAValueHoweverItIsWrapped(Setting<?> setting, Object value, String text) {
        for (String typed : List.of(
                text,
                "  " + text + "\t",
                text + "\r",
                text + ",",
                text + " ;",
                "\ufeff" + text,
                "\u00a0" + text + "\u200b")) {
            assertThat(setting.parse(typed, "test")).as(Text.quote(typed)).isEqualTo(value);
        }
        if (!text.contains("'") && !text.contains("\"")) {
            for (String quoted : List.of("\"%s\"", "'%s'", "\u201c%s\u201d", "\" %s, \",")) {
                assertThat(setting.parse(quoted.replace("%s", text), "test")).isEqualTo(value);
            }
        }
    }

    @ParameterizedTest
    @MethodSource("bad")
    void refusesWithNameSourceAndForms(Setting<?> setting, String form, String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> setting.parse(text, "the test"))
                .withMessageContainingAll(setting.property(), Text.quote(text), "from the test", form);
    }

    @Test
    void aRefusedValueCannotForgeALogLine() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SIZE.parse("1\nWARNING \u001b[2J", "test"))
                .withMessageContaining("\"1\\u000aWARNING \\u001b[2J\"");
    }

    @Test
    void printsTheLargestWholeUnit() {
        assertThat(Stream.of(0L, 1000L, 1536L, 65536L, 3L << 30).map(Syntax::printSize))
                .containsExactly("0", "1000", "1536", "64KiB", "3GiB");
        assertThat(Stream.of(0L, 50_000L, 1_500_000L, 120_000_000_000L)
                        .map(Duration::ofNanos)
                        .map(Syntax::printDuration))
                .containsExactly("0", "50us", "1500us", "2min");
    }

    private static Stream<Arguments> forms(Setting<?> setting, Object expected, String... texts) {
        return Stream.of(texts).map(text -> arguments(setting, expected, text));
    }
}
