package dev.nettyrdma.examples.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetSocketAddress;
import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine.TypeConversionException;

class ValuesTest {
    @ParameterizedTest
    @CsvSource({"1, 1", "64B, 64", "64k, 65536", "' 64 KB ', 65536", "1MiB, 1048576", "1.5k, 1536", "1g, 1073741824"})
    void sizes(String text, int bytes) {
        assertThat(new Units.Size().convert(text)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "0", "-1", "1.5", "k", "2G", "4294967297", "99999999999999999999", "1e3", "1kk"})
    void notSizes(String text) {
        assertThatThrownBy(() -> new Units.Size().convert(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({"0, PT0S", "2, PT2S", "0.3s, PT0.3S", "500 MS, PT0.5S", "50us, PT0.00005S", "2min, PT2M", "1h, PT1H"})
    void times(String text, Duration time) {
        assertThat(Units.parseDuration(text)).isEqualTo(time);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "-1s", "s", "1 fortnight", "999999999999h"})
    void notTimes(String text) {
        assertThatThrownBy(() -> Units.parseDuration(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({"0, 0", "0.4567, 0.457", "1.234, 1.23", "37.25, 37.3", "12345.6, 12346", "-2.5, -2.50"})
    void numbers(double value, String text) {
        assertThat(Units.formatNumber(value)).isEqualTo(text);
    }

    @ParameterizedTest
    @CsvSource({
        "9000, 127.0.0.1, 9000",
        ":9000, 127.0.0.1, 9000",
        "node-1, node-1, 7471",
        "0.0.0.0:0, 0.0.0.0, 0",
        "::1, ::1, 7471",
        "[fd00::1]:65535, fd00::1, 65535"
    })
    void addresses(String text, String host, int port) {
        assertThat(new Addresses().convert(text)).isEqualTo(InetSocketAddress.createUnresolved(host, port));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "65536", "host:", "host:http", "[::1", "two words", "http://host:80"})
    void notAddresses(String text) {
        assertThatThrownBy(() -> new Addresses().convert(text)).isInstanceOf(TypeConversionException.class);
    }
}
