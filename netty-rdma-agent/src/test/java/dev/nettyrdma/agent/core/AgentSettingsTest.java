package dev.nettyrdma.agent.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AgentSettingsTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "nio,lanes=shm,tcp",
                "nio=true;lanes=shm,tcp",
                "agent.nio=true lanes=shm,tcp",
                "-Dnetty.rdma.agent.nio=true,lanes=shm,tcp",
                "\"lanes=shm,tcp,NIO\""
            })
    void argumentsAsPeopleTypeThem(String text) {
        assertThat(AgentSettings.parseArguments(text))
                .isEqualTo(Map.of("netty.rdma.agent.nio", "true", "netty.rdma.lanes", "shm,tcp"));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {"verbose | bad argument", "nio,nio=false | given twice"})
    void othersAreRefused(String text, String message) {
        assertThatThrownBy(() -> AgentSettings.parseArguments(text)).hasMessageContaining(message);
    }

    @ParameterizedTest
    @ValueSource(strings = {"80,9000-9010", "80 9000..9010", "[80, 9000 - 9010]", ":80,*:9000-9010"})
    void ports(String text) {
        Ports ports = AgentSettings.EXCLUDE_PORTS.parse(text, "the test");
        assertThat(IntStream.of(79, 80, 8999, 9000, 9010, 9011).filter(ports::contains))
                .containsExactly(80, 9000, 9010);
    }

    @ParameterizedTest
    @ValueSource(strings = {"65536", "9010-9000", "redis", "10.0.0.1:80", "-1"})
    void badPorts(String text) {
        assertThatThrownBy(() -> AgentSettings.EXCLUDE_PORTS.parse(text, "the test"))
                .hasMessageContaining("6379,9000-9010");
    }
}
