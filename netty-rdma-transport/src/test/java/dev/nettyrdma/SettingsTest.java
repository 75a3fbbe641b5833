package dev.nettyrdma;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.testing.Docs;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import io.netty.channel.ChannelOption;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(120)
class SettingsTest {
    @AfterEach
    void clearProperties() {
        System.clearProperty("netty.rdma.lanes");
        System.clearProperty("netty.rdma.window");
    }

    @Test
    void anOptionBeatsTheGroupWhichBeatsTheProperty() throws Exception {
        System.setProperty("netty.rdma.lanes", " TCP, ");
        try (Rig rig = new Rig()) {
            assertThat(rig.pair(new Echo(), new Echo()).client().lane()).isEqualTo(Lane.TCP);
        }
        try (Rig rig = new Rig("lanes=shm,tcp")) {
            assertThat(rig.pair(new Echo(), new Echo()).client().lane()).isEqualTo(Lane.SHM);
            rig.client.option(RdmaChannelOption.LANES, List.of(Lane.TCP));
            assertThat(rig.pair(new Echo(), new Echo()).client().lane()).isEqualTo(Lane.TCP);
        }
    }

    @Test
    void aServersOptionHoldsForItsConnections() throws Exception {
        try (Rig rig = new Rig("lanes=shm")) {
            rig.server.option(RdmaChannelOption.SHM_RING_SIZE, 128 << 10);
            assertThat(rig.pair(new Echo(), new Echo()).client().laneDetails()).containsEntry("ringSize", "128KiB");
        }
    }

    @Test
    void aBadPropertyStopsTheFactory() {
        System.setProperty("netty.rdma.window", "lots");
        assertThatIllegalArgumentException()
                .isThrownBy(RdmaIoHandler::newFactory)
                .withMessage("netty.rdma.window: bad value \"lots\" from system property netty.rdma.window;"
                        + " expected a size from 4KiB to 1GiB, such as 4096, 64k or 1MiB");
    }

    @Test
    @SuppressWarnings("unchecked")
    void valuesInCodeAreHeldToTheSameRanges() {
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig();
        Map<ChannelOption<?>, Object> bad = Map.of(
                RdmaChannelOption.LANES,
                List.of(),
                RdmaChannelOption.PEERS,
                "",
                RdmaChannelOption.UDP_SPORT_BASE,
                65536,
                RdmaChannelOption.LINGER,
                Duration.ofSeconds(Long.MAX_VALUE),
                RdmaChannelOption.PEER_TIMEOUT,
                Duration.ofSeconds(-1),
                RdmaChannelOption.PLAIN_GRACE,
                500);
        bad.forEach((option, value) -> assertThatIllegalArgumentException()
                .isThrownBy(() -> config.setOption((ChannelOption<Object>) option, value))
                .withMessageContainingAll(RdmaChannelOption.settingOf(option).property(), "from code", "expected"));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> config.setOption(ChannelOption.TCP_NODELAY, true))
                .withMessageContaining("bootstrap");
    }

    @Test
    void aGroupRefusesASettingThatItWouldIgnore() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new RdmaIoHandlerConfig().set("memory.cacheBytes", "1MiB"))
                .withMessageContaining("NETTY_RDMA_MEMORY_CACHE_BYTES");
        assertThat(RdmaRuntime.SETTINGS)
                .filteredOn(setting -> setting.name().startsWith("memory."))
                .hasSizeGreaterThan(3)
                .allSatisfy(setting -> assertThatIllegalArgumentException()
                        .isThrownBy(() -> new RdmaIoHandlerConfig().set(setting.name(), "1024"))
                        .withMessageContaining(setting.variable()));
    }

    @Test
    void emptyTextInCodeUnsets() {
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig().set("NETTY_RDMA_WINDOW", "64k");
        assertThat(config.copySettings().get(ConnectionSettings.WINDOW)).isEqualTo(65536);
        assertThat(config.set("window", " ").copySettings().source(ConnectionSettings.WINDOW))
                .isEqualTo("default");
    }

    @ParameterizedTest
    @CsvSource({
        "lane, lanes",
        "netty.rdma.windwo, window",
        "gid, gidIndex",
        "ringSize, shm.ringSize",
        "pinned, pinnedMemory"
    })
    void anUnknownNameInCodeIsRefusedWithTheNearest(String typed, String meant) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new RdmaIoHandlerConfig().set(typed, "1"))
                .withMessage("unknown setting \"" + typed + "\"; did you mean netty.rdma." + meant + "?");
    }

    @Test
    void readsTheEnvironmentAndPropertiesOfAProcess() throws Exception {
        String output = child(
                Map.ofEntries(
                        Map.entry("NETTY_RDMA_LANES", "\"RC, tcp,\"\r"),
                        Map.entry("NETTY_RDMA_UDP_SPORT_BASE", "0xC000"),
                        Map.entry("netty_rdma_shm_ringsize", "1MiB"),
                        Map.entry("netty.rdma.sendBuffer", "64k"),
                        Map.entry("NETTY_RDMA_WINDOW", "overridden, so never read"),
                        Map.entry("NETTY_RDMA_SPIN", "20us"),
                        Map.entry("NETTY_RDMA_LINGER", ""),
                        Map.entry("NETTY_RDMA_DEVICE", "''"),
                        Map.entry("NETTY_RDMA_GID_INDEX", "3"),
                        Map.entry("NETTY_RDMA_GIDINDEX", "5"),
                        Map.entry("NETTY_RDMA_LANE", "shm"),
                        Map.entry("NETTY_RDMA_UNUSED", ""),
                        Map.entry("NETTY_RDMA_SERVICE_LEVEL", "3"),
                        Map.entry("NETTY_RDMA_PORT", "tcp://127.0.0.1:7471"),
                        Map.entry("NETTY_RDMA_PORT_7471_TCP_ADDR", "127.0.0.1"),
                        Map.entry("NETTY_RDMA_SERVICE_HOST", "127.0.0.1")),
                "-Dnetty.rdma.window=8m",
                "-Dnetty.rdma.spin=",
                "-DNetty.Rdma.peer-timeout=2 min",
                "-Dnetty.rdma.lingr=1s");
        assertThat(output.lines())
                .contains(
                        "lanes=rc,tcp from environment variable NETTY_RDMA_LANES",
                        "udpSportBase=49152 from environment variable NETTY_RDMA_UDP_SPORT_BASE",
                        "shm.ringSize=1MiB from environment variable netty_rdma_shm_ringsize",
                        "sendBuffer=64KiB from environment variable netty.rdma.sendBuffer",
                        "window=8MiB from system property netty.rdma.window",
                        "spin=20us from environment variable NETTY_RDMA_SPIN",
                        "peerTimeout=2min from system property Netty.Rdma.peer-timeout",
                        "gidIndex=3 from environment variable NETTY_RDMA_GID_INDEX",
                        "serviceLevel=3 from environment variable NETTY_RDMA_SERVICE_LEVEL",
                        "linger=10s from default",
                        "device=auto from default",
                        "port=auto from default");
        assertThat(output.lines().filter(line -> line.startsWith("Ignoring")))
                .containsExactlyInAnyOrder(
                        "Ignoring unknown setting \"netty.rdma.lingr\"; did you mean netty.rdma.linger?",
                        "Ignoring unknown setting \"NETTY_RDMA_LANE\"; did you mean NETTY_RDMA_LANES?",
                        "Ignoring environment variable NETTY_RDMA_GIDINDEX, because environment variable"
                                + " NETTY_RDMA_GID_INDEX is the same setting");
    }

    @Test
    void aPrefixThatIsNearlyOursIsObeyedOrNamed() throws Exception {
        String output = child(
                Map.of(
                        "IO_NETTY_RDMA_SPIN", "20us",
                        "IO_NETTY_RDMA_LANE", "shm",
                        "RDMA_GID_INDEX", "3",
                        "RDMA_DEVICE", "another_programs",
                        "NETTY_RDMA_DEVICE", "ours",
                        "NETTY_PORT", "8080",
                        "RDMA_PORT", "tcp://127.0.0.1:7471"),
                "-Dio.netty.rdma.lanes=tcp",
                "-Ddev.nettyrdma.linger=3s",
                "-Dio.netty.transport.rdma.shm.ringSize=1MiB",
                "-Dio.netty.rdma.peerTimeout=5s",
                "-Dnetty.rdma.peerTimeout=7s",
                "-Dnetty.rmda.peers=none",
                "-Dspark.netty.rdma.acceptPlain=false",
                "-Dlogging.level.dev.nettyrdma=DEBUG");
        assertThat(output.lines())
                .contains(
                        "spin=20us from environment variable IO_NETTY_RDMA_SPIN",
                        "lanes=tcp from system property io.netty.rdma.lanes",
                        "linger=3s from system property dev.nettyrdma.linger",
                        "shm.ringSize=1MiB from system property io.netty.transport.rdma.shm.ringSize",
                        "peerTimeout=7s from system property netty.rdma.peerTimeout",
                        "gidIndex=auto from default",
                        "peers=all from default");
        assertThat(output.lines().filter(line -> line.startsWith("Ignoring")))
                .containsExactlyInAnyOrder(
                        "Ignoring unknown setting \"IO_NETTY_RDMA_LANE\"; did you mean NETTY_RDMA_LANES?",
                        "Ignoring unknown setting \"RDMA_GID_INDEX\"; did you mean NETTY_RDMA_GID_INDEX?",
                        "Ignoring unknown setting \"netty.rmda.peers\"; did you mean netty.rdma.peers?",
                        "Ignoring unknown setting \"spark.netty.rdma.acceptPlain\"; did you mean netty.rdma.acceptPlain?",
                        "Ignoring system property io.netty.rdma.peerTimeout, because system property"
                                + " netty.rdma.peerTimeout is the same setting");
    }

    @Test
    void aBadVariableIsNamed() throws Exception {
        assertThat(child(Map.of("NETTY_RDMA_SPIN", "50")))
                .contains(
                        "netty.rdma.spin: bad value \"50\" from environment variable NETTY_RDMA_SPIN; expected forever, or a time");
    }

    @Test
    void theManualListsEverySettingAsItIs() throws Exception {
        Map<Setting<?>, String> options = new HashMap<>(
                Map.of(ConnectionSettings.WINDOW, "SO_RCVBUF", ConnectionSettings.SEND_BUFFER, "SO_SNDBUF"));
        for (Field field : RdmaChannelOption.class.getFields()) {
            options.put(RdmaChannelOption.settingOf((ChannelOption<?>) field.get(null)), field.getName());
        }
        assertThat(RdmaRuntime.SETTINGS).containsAll(options.keySet());
        assertThat(RdmaRuntime.SETTINGS.stream().map(Setting::key)).doesNotHaveDuplicates();

        List<List<String>> rows = Docs.rows("reference/settings.md", "| Setting |");
        assertThat(rows.stream().map(List::getFirst))
                .as("the settings in docs/reference/settings.md")
                .containsExactlyInAnyOrderElementsOf(
                        RdmaRuntime.SETTINGS.stream().map(Setting::name).toList());
        for (Setting<?> setting : RdmaRuntime.SETTINGS) {
            List<String> row = rows.stream()
                    .filter(cells -> cells.getFirst().equals(setting.name()))
                    .findAny()
                    .orElseThrow();
            assertThat(setting.parse(row.get(1), "the manual"))
                    .as("the default in %s", row)
                    .isEqualTo(setting.defaultValue());
            assertThat(row.get(2))
                    .as("the scope in %s", row)
                    .matches(options.containsKey(setting) ? "channel|client|server" : "loop|process");
            assertThat(row.get(3)).as("the option in %s", row).isEqualTo(options.getOrDefault(setting, ""));
            assertThat(row.get(4)).as("the meaning in %s", row).isNotEmpty();
        }
    }

    private static String child(Map<String, String> variables, String... properties) throws Exception {
        ProcessBuilder builder = Peer.java(Child.class, List.of()).redirectErrorStream(true);
        builder.command().addAll(1, List.of(properties));
        builder.command().add(1, "-Djava.util.logging.SimpleFormatter.format=%5$s%n");
        builder.environment().putAll(variables);
        Process process = builder.start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        process.waitFor();
        return output;
    }

    static final class Child {
        private Child() {}

        public static void main(String[] args) {
            Settings settings = new Settings();
            for (Setting<?> setting : RdmaRuntime.SETTINGS) {
                System.out.println(
                        setting.name() + "=" + settings.print(setting) + " from " + settings.source(setting));
            }
            // Twice, to show that each warning comes once.
            RdmaIoHandler.newFactory();
            RdmaIoHandler.newFactory();
        }
    }
}
