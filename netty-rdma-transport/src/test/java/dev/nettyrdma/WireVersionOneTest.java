package dev.nettyrdma;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import java.io.IOException;
import java.net.Socket;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;

/**
 * A whole conversation in golden bytes, as a client of wire version 1 holds it. The bytes never change. {@link
 * WireVersionOneOperationsTest} has the probe and the other operations.
 */
class WireVersionOneTest {
    private static final String ZERO = "0000000000000000";
    private static final String WINDOW = "0000010000000000";

    @Test
    void aClientOfVersionOneIsServed() throws Exception {
        try (Rig rig = new Rig("lanes=tcp", "window=64k");
                Socket socket = new Socket()) {
            socket.connect(
                    rig.listen(child -> child.pipeline().addLast(new Echo())).localAddress());
            socket.setSoTimeout(Await.LIMIT_SECONDS * 1000);

            // Each frame: length, type, flags, reserved; position; received; limit; payload.
            send(socket, "894e52444d410d0a");
            send(socket, "17000000 05 00 0000" + ZERO + ZERO + WINDOW + "01 0100 0100" + ZERO + ZERO + "01 00");
            expect(socket, "8a4e52444d410d0a");
            expect(socket, "06000000 05 00 0000" + ZERO + ZERO + "0040000000000000 02 0100 01 01 00");
            expect(socket, "08000000 05 00 0000" + ZERO + ZERO + WINDOW + "08 01000000 00 00 00");

            String hi = HexFormat.of().formatHex("hi".getBytes(US_ASCII));
            String two = "0200000000000000";
            String moreCredit = "0200010000000000";
            send(socket, "02000000 01 00 0000" + ZERO + ZERO + WINDOW + hi);
            expect(socket, "02000000 01 00 0000" + ZERO + two + moreCredit + hi);

            String end = "01000000 00000000" + two + ZERO + ZERO + ZERO;
            String all = "2a00000000000000";
            send(socket, "28000000 02 01 0000" + two + two + WINDOW + end);
            expect(socket, "00000000 03 00 0000" + ZERO + all + moreCredit);
            expect(socket, "28000000 02 01 0000" + two + all + moreCredit + end);
            send(socket, "00000000 03 00 0000" + ZERO + all + WINDOW);
            assertThat(socket.getInputStream().read()).isEqualTo(-1);
        }
    }

    private static void send(Socket socket, String hex) throws IOException {
        socket.getOutputStream().write(HexFormat.of().parseHex(hex.replace(" ", "")));
    }

    private static void expect(Socket socket, String hex) throws IOException {
        String expected = hex.replace(" ", "");
        assertThat(HexFormat.of().formatHex(socket.getInputStream().readNBytes(expected.length() / 2)))
                .isEqualTo(expected);
    }
}
