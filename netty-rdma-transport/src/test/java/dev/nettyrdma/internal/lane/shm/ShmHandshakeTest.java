package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.FdPassing;
import dev.nettyrdma.internal.os.SharedMemory;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Who may bring a listener a file, and what file. */
class ShmHandshakeTest {
    private static final long FILE_BYTES = Ring.fileBytes(ScriptedRings.RING_BYTES);
    private static final List<Lane> LANES = List.of(Lane.SHM, Lane.TCP);

    private final List<AutoCloseable> opened = new ArrayList<>();
    private Rig rig;
    private Bystander bystander;
    private Baseline baseline;

    @BeforeEach
    void start() throws Exception {
        rig = new Rig(
                "lanes=shm,tcp", "shm.ringSize=" + ScriptedRings.RING_BYTES, "retryBackoff=1h", "maxRetryBackoff=1h");
        bystander = new Bystander(rig, Lane.SHM);
        baseline = Baseline.now();
    }

    @AfterEach
    void finish() throws Exception {
        try (Rig _ = rig) {
            for (AutoCloseable resource : opened) {
                resource.close();
            }
            baseline.awaitReturn();
            bystander.check();
        }
    }

    @Test
    void callersWithoutTheSecretAreHungUpOnAndTheClientStillGetsIn() throws Exception {
        ScriptedPeer client = client();
        byte[] offer = client.await(Control.Offer.class).address().array();
        int theirs = sealed(FILE_BYTES);
        List<Socket> strangers =
                List.of(call(offer, wrongSecret(offer), theirs), call(offer, new byte[3], theirs), call(offer));
        int ours = sealed(FILE_BYTES);
        call(offer, secret(offer), ours);

        assertThat(answer(client).lane()).isEqualTo(Lane.SHM);
        RdmaSocketChannel server = Await.result(client.product);
        Await.result(server.writeAndFlush(new Traffic(1).buffer(server.alloc(), 0, 1000)));
        assertThat(contents(ours)).isNotEqualTo(new byte[(int) FILE_BYTES]);
        assertThat(contents(theirs)).isEqualTo(new byte[(int) FILE_BYTES]);
        for (Socket stranger : strangers) {
            assertThat(stranger.recv(ByteBuffer.allocateDirect(1), 0, 1))
                    .as("the end of input")
                    .isEqualTo(-1);
        }
        assertThatThrownBy(() -> call(offer)).as("a later call").isInstanceOf(ConnectException.class);
    }

    @Test
    void aCallerWithoutTheSecretCannotStandInForTheClient() throws Exception {
        ScriptedPeer client = client();
        byte[] offer = client.await(Control.Offer.class).address().array();
        call(offer, wrongSecret(offer), sealed(FILE_BYTES));
        assertFallsBack(client, "no caller brought both the secret and a file");
    }

    @Test
    void aFileThatCouldShrinkIsRefused() throws Exception {
        ScriptedPeer client = client();
        byte[] offer = client.await(Control.Offer.class).address().array();
        try (Arena arena = Arena.ofConfined()) {
            int file = LibC.memfd_create(arena.allocateFrom("unsealed"), LibC.MFD_ALLOW_SEALING());
            opened.add(() -> SharedMemory.close(file));
            CFunction.call(LibC.ftruncate$address(), file, FILE_BYTES).orThrow("ftruncate");
            call(offer, secret(offer), file);
        }
        assertFallsBack(client, "not sealed against resizing");
    }

    @ParameterizedTest
    @ValueSource(ints = {-4096, -1, 1})
    void aFileOfAnotherSizeIsRefused(int extraBytes) throws Exception {
        ScriptedPeer client = client();
        byte[] offer = client.await(Control.Offer.class).address().array();
        call(offer, secret(offer), sealed(FILE_BYTES + extraBytes));
        assertFallsBack(client, "has " + (FILE_BYTES + extraBytes) + " bytes, not " + FILE_BYTES);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 4096, 100_000, 128 << 20, Integer.MIN_VALUE})
    void aClientRefusesRingsOfABadSize(int ringBytes) throws Exception {
        try (ScriptedPeer server = ScriptedPeer.greeted(rig, ScriptedPeer.Role.SERVER, LANES)) {
            ByteBuffer offer =
                    ByteBuffer.allocate(36).order(ByteOrder.LITTLE_ENDIAN).putInt(32, ringBytes);
            server.send(new Control.Offer(1, Lane.SHM, offer, 0));
            assertThat(server.await(Control.Down.class).text()).contains("ring size is out of range");
        }
    }

    private ScriptedPeer client() throws Exception {
        ScriptedPeer client = ScriptedPeer.greeted(rig, ScriptedPeer.Role.CLIENT, LANES, new Echo());
        opened.add(client);
        return client;
    }

    private static Control.Commit answer(ScriptedPeer client) throws IOException {
        return client.send(new Control.Answer(1, ByteBuffer.allocate(0))).await(Control.Commit.class);
    }

    private void assertFallsBack(ScriptedPeer client, String why) throws Exception {
        assertThat(answer(client).lane()).isEqualTo(Lane.TCP);
        assertThat(Await.result(client.product).laneRefusals().get(Lane.SHM)).contains(why);
        assertThat(Baseline.now().sharedMappings()).isEqualTo(baseline.sharedMappings());
    }

    private Socket call(byte[] offer) throws IOException {
        Socket socket = Socket.newSocketDomain();
        opened.add(socket::close);
        assertThat(socket.connect(ShmHandshake.name(offer))).isTrue();
        return socket;
    }

    private Socket call(byte[] offer, byte[] secret, int file) throws IOException {
        Socket socket = call(offer);
        FdPassing.send(socket.intValue(), secret, file);
        return socket;
    }

    private int sealed(long bytes) throws IOException {
        int file = SharedMemory.createSealed("handshake-test", bytes);
        opened.add(() -> SharedMemory.close(file));
        return file;
    }

    private static byte[] contents(int file) throws IOException {
        return Files.readAllBytes(Path.of("/proc/self/fd/" + file));
    }

    private static byte[] secret(byte[] offer) {
        return Arrays.copyOfRange(offer, 16, 32);
    }

    private static byte[] wrongSecret(byte[] offer) {
        byte[] secret = secret(offer);
        secret[15] ^= 1;
        return secret;
    }
}
