package dev.nettyrdma.examples;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The server is another process. */
@Timeout(120)
class FilesTest {
    private static final byte[] LARGE = new byte[(12 << 20) + 3];

    @TempDir
    static Path temp;

    private static Program server;
    private static String address;

    @BeforeAll
    static void startServer() throws Exception {
        Path root = Files.createDirectories(temp.resolve("served/sub")).getParent();
        new Random(1).nextBytes(LARGE);
        Files.write(root.resolve("sub/a large+file"), LARGE);
        Files.writeString(root.resolve("small"), "small text");
        Files.createFile(root.resolve("empty"));
        Path outside = Files.writeString(temp.resolve("served-not"), "outside");
        Files.createSymbolicLink(root.resolve("link-out"), outside);
        Files.createSymbolicLink(root.resolve("link-up"), temp);
        Files.createSymbolicLink(root.resolve("link-in"), root.resolve("small"));
        server = new Program("files", "server", "0", "--dir", root.toString());
        address = server.awaitAddress();
    }

    @AfterAll
    static void stopServer() {
        server.close();
    }

    @ParameterizedTest
    @CsvSource({"--lanes=shm, SHM, SHM", "--lanes=tcp, TCP, TCP", "--transport=nio, TCP socket, PLAIN"})
    void bothKindsOfRegionArriveIntact(String option, String lane, String serverLane) throws Exception {
        assertThat(get("sub/a large+file", option).out()).isEqualTo(describe(LARGE, lane));
        assertThat(get("sub/a large+file", option, "--framed").out()).isEqualTo(describe(framed(LARGE), lane));
        assertThat(get("empty", option).out()).isEqualTo(describe(new byte[0], lane));
        assertThat(get("empty", option, "--framed").out()).isEqualTo(describe(framed(new byte[0]), lane));
        server.awaitLine("connected, lane " + serverLane + "$");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "/../served-not",
                "../served-not",
                "/sub/../../served-not",
                "/%2e%2e%2fserved-not",
                "/link-out",
                "/link-up/served-not",
                "TEMP/served-not",
                "/TEMP/served-not",
                "/",
                "/sub",
                "/missing"
            })
    void onlyFilesInsideTheDirectoryAreServed(String target) throws IOException {
        assertThat(exchange("GET " + target.replace("TEMP", temp.toString()) + " HTTP/1.1\r\n\r\n"))
                .startsWith("HTTP/1.1 404")
                .doesNotContain("outside");
    }

    @ParameterizedTest
    @CsvSource({"GET /%zz HTTP/1.1, 400", "GET /a%00b HTTP/1.1, 400", "nonsense at all, 400", "PUT /small HTTP/1.1, 405"
    })
    void aBadRequestIsRefused(String line, int status) throws IOException {
        assertThat(exchange(line + "\r\n\r\n")).startsWith("HTTP/1.1 " + status);
    }

    @Test
    void requestsMayFollowEachOtherOnOneConnection() throws IOException {
        assertThat(exchange("HEAD /small HTTP/1.1\r\n\r\nGET /link-in HTTP/1.1\r\n\r\n"))
                .matches("(?s)HTTP/1.1 200.*content-length: 10\r\n\r\nHTTP/1.1 200.*\r\n\r\nsmall text");
    }

    @Test
    void errorsNameTheirCause() {
        assertThat(get("missing").err()).contains("404 Not Found");
        assertThat(Outcome.of("files", "server", "0", "--dir", temp + "/missing")
                        .err())
                .contains("is not a directory");
    }

    private static Outcome get(String file, String... options) {
        String words = "files\nget\n" + address + "\n--file=" + file + "\n" + String.join("\n", options);
        return Outcome.of(words.lines().toArray(String[]::new));
    }

    private static String exchange(String requests) throws IOException {
        try (Socket socket = new Socket("127.0.0.1", Integer.parseInt(address.replaceAll(".*:", "")))) {
            socket.getOutputStream().write(requests.getBytes(ISO_8859_1));
            socket.shutdownOutput();
            return new String(socket.getInputStream().readAllBytes(), ISO_8859_1);
        }
    }

    private static byte[] framed(byte[] body) {
        return ByteBuffer.allocate(8 + body.length)
                .putLong(body.length)
                .put(body)
                .array();
    }

    private static String describe(byte[] body, String lane) throws Exception {
        String digest =
                HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(body));
        return body.length + " bytes with SHA-256 " + digest + " on lane " + lane + "\n";
    }
}
