package dev.nettyrdma.internal.lane.tcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The addresses here are only compared, never dialled. */
class PeersSyntaxTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            all                          | 10.1.2.3 | 1    | true
            ALL,                         | fd00::1  | 1    | true
            None                         | 10.1.2.3 | 1    | false
            10.0.0.0/8                   | 10.1.2.3 | 1    | true
            10.0.0.0/8                   | 11.0.0.0 | 1    | false
            10.0.0.0/8                   | a00::1   | 1    | false
            10.1.2.77/25                 | 10.1.2.3 | 1    | true
            10.1.2.128/25                | 10.1.2.3 | 1    | false
            10.1.2.3                     | 10.1.2.2 | 1    | false
            10.1.2.3:9000                | 10.1.2.3 | 9000 | true
            10.1.2.3:9000                | 10.1.2.3 | 9001 | false
            10.1.0.0/16:9000-9010        | 10.1.2.3 | 9010 | true
            10.1.0.0/16:9000-9010        | 10.1.2.3 | 8999 | false
            *:9000                       | fd00::1  | 9000 | true
            FD00::/8                     | fd12::1  | 1    | true
            fd00::/8:50051               | fd12::1  | 1    | false
            [fd00::]/8:50051             | fd12::1  | 50051| true
            [::1]                        | ::1      | 1    | true
            [::1], [::2]                 | ::2      | 1    | true
            [::1]:9000                   | ::1      | 9001 | false
            192.168.0.0/16 , 10.1.2.3,   | 10.1.2.3 | 1    | true
            "192.168.0.0/16", "10.1.2.3" | 10.1.2.3 | 1    | true
            [192.168.0.0/16, 10.1.2.3:1] | 10.1.2.3 | 1    | true
            0.0.0.0:9000                 | 10.1.2.3 | 9000 | true
            0.0.0.0:9000                 | fd00::1  | 9000 | true
            0.0.0.0:9000                 | 10.1.2.3 | 9001 | false
            0.0.0.0                      | 10.1.2.3 | 1    | true
            [::]:9000-9010               | 10.1.2.3 | 9005 | true
            [0:0:0:0:0:0:0:0]:9000       | fd00::1  | 9000 | true
            ::                           | fd00::1  | 1    | true
            :9000                        | 10.1.2.3 | 9000 | true
            :9000                        | 10.1.2.3 | 9001 | false
            0.0.0.0/0                    | 10.1.2.3 | 1    | true
            0.0.0.0/0                    | fd00::1  | 1    | false
            0.0.0.0/8                    | 10.1.2.3 | 1    | false
            10.1.2.3:0                   | 10.1.2.3 | 9000 | true
            LocalHost                    | 127.0.0.1| 1    | true
            localhost:9000               | ::1      | 9000 | true
            localhost:9000               | 127.0.0.1| 9001 | false
            localhost                    | 10.1.2.3 | 1    | false
            localhost                    | ::       | 1    | true
            127.0.0.1:9000               | 0.0.0.0  | 9000 | true
            0.0.0.0:9000                 | 0.0.0.0  | 9000 | true
            ::1:9000                     | ::1      | 9000 | true
            ::1:9000                     | ::1      | 9001 | false
            fd00::1:9000                 | fd00::1:9000 | 1 | true
            [fd00::1:9000]               | fd00::1  | 9000 | false
            """)
    void matches(String typed, String address, int port, boolean expected) {
        String peers = SocketSettings.PEERS.parse(typed, "test");
        assertThat(Peers.contains(peers, new InetSocketAddress(InetAddress.ofLiteral(address), port)))
                .isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                ",",
                "example.com",
                "localhost.example",
                "localhost/8",
                "localhost:x",
                "tcp://10.0.0.1:9000",
                "/0",
                ":",
                "10.0.0",
                "10.0.0.256",
                "10.0.0.0/33",
                "10.0.0.0/",
                "10.0.0.*",
                "10.0.0.0 / 8",
                "10.0.0.1:65536",
                "10.0.0.1:9-1",
                "10.0.0.1: 9000",
                "9000",
                "*/8",
                "fd00::/129",
                "[::1",
                ":::"
            })
    void refuses(String typed) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> SocketSettings.PEERS.parse(typed, "test"))
                .withMessageContainingAll("netty.rdma.peers", "10.0.0.0/8");
    }
}
