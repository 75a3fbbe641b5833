package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.lane.nic.pending.SteppedLoop;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Scale;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.net.ProtocolException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A scripted client puts several streams on the rings of one server loop, and lies on some of them. */
class SharedRingTest {
    private static final Control.Hello HELLO =
            new Control.Hello(1, 2, RdmaRuntime.get().hostId(), List.of(Lane.SHM, Lane.TCP), new UUID(1, 2));
    private static final Traffic TRAFFIC = new Traffic(1);

    private final Rig rig = new Rig("shm.ringSize=" + ScriptedRings.RING_BYTES);
    private final List<ScriptedPeer> sockets = new ArrayList<>();
    private final Checker first = new Checker(TRAFFIC);
    private final ScriptedRings rings;
    private long firstBytes;

    private record Joined(Control.Join join, CompletableFuture<RdmaSocketChannel> product, Checker checker) {}

    SharedRingTest() throws Exception {
        rings = new ScriptedRings(greet(first), ScriptedPeer.Role.CLIENT);
    }

    @AfterEach
    void close() throws Exception {
        for (ScriptedPeer socket : sockets) {
            socket.close();
        }
        rings.close();
        rig.close();
    }

    @Test
    void aStreamCarriesNothingUntilItsNonceHasComeOnTheTrunk() throws Exception {
        // Otherwise the channel would not become active before its nonce.
        rig.server.childOption(RdmaChannelOption.ACTIVATION_TIMEOUT, Duration.ofMillis(1));
        Joined second = join();
        Await.result(Await.result(second.product).writeAndFlush(Unpooled.wrappedBuffer(new byte[] {42})));

        publish(second.join.stream(), ScriptedPeer.frame(Frame.PROBE, second.join.nonce() + 1));
        publish(second.join.stream(), data(0, 5));
        firstGoesOn();

        assertThat(second.checker.bytes()).isZero();
        assertThat(streamsWritten()).doesNotContain(second.join.stream());

        prove(second);
        publish(second.join.stream(), data(0, 5));
        second.checker.awaitBytes(5);
        Await.until("the write has gone out", () -> streamsWritten().contains(second.join.stream()));
    }

    @Test
    void aFrameForNoStreamIsMarkedForItsWriter() throws Exception {
        publish(77, data(0, 5));
        firstGoesOn();

        assertThat(Frame.flags(rings.out.at(0) + Ring.FRAME_OFFSET)).isEqualTo(Frame.REFUSED);
        assertThat(Mem.getLongAcquire(rings.out.refusedEnd())).isEqualTo(2 * Ring.LINE_BYTES);
    }

    @Test
    void aGapEndsOnlyItsOwnStream() throws Exception {
        Joined second = prove(join());

        publish(second.join.stream(), data(1, 5));

        assertThat(Await.failure(second.checker.ended)).isInstanceOf(ProtocolException.class);
        firstGoesOn();
    }

    @Test
    void damagedFramesOfOneStreamNeverReachAnother() throws Exception {
        SplittableRandom random = new SplittableRandom(1);
        int rounds = Scale.of(40, 120);
        int ended = 0;
        for (int round = 0; round < rounds; round++) {
            Joined victim = prove(join());
            byte[] frame = data(0, 1 + random.nextInt(20));
            frame[random.nextInt(Frame.HEADER_BYTES)] = (byte) random.nextInt(256);

            publish(victim.join.stream(), frame);

            firstGoesOn();
            Await.result(Await.result(victim.product).eventLoop().submit(() -> {}));
            ended += victim.checker.ended.isCompletedExceptionally() ? 1 : 0;
        }
        assertThat(ended).isGreaterThan(rounds / 4);
    }

    @Test
    void everyRingBetweenTwoReadsFitsTheDoorbellWhateverTheDefaultSendBuffer(@TempDir Path directory) throws Exception {
        Path path = directory.resolve("bell");
        try (ServerSocketChannel listener =
                        ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of(path));
                SteppedLoop stepped = new SteppedLoop(new Settings())) {
            NativeSocket socket = NativeSocket.unix();
            socket.set(NativeSocket.Option.SO_SNDBUF, 4096);
            socket.connect(NativeSocket.unixAddress(path.toString()));
            Doorbell doorbell = new Doorbell(socket);
            doorbell.listen(stepped.loop, () -> {});

            for (int i = 0; i < 64; i++) {
                doorbell.ring();
            }

            doorbell.close();
            try (SocketChannel sleeper = listener.accept()) {
                assertThat(Channels.newInputStream(sleeper).readAllBytes()).hasSize(64);
            }
        }
    }

    private ScriptedPeer greet(Checker checker) throws Exception {
        ScriptedPeer socket = ScriptedPeer.connect(rig, ScriptedPeer.Role.CLIENT, checker);
        sockets.add(socket);
        assertThat(socket.send(HELLO).await(Control.Welcome.class).version()).isEqualTo(2);
        return socket;
    }

    private Joined join() throws Exception {
        Checker checker = new Checker(TRAFFIC);
        ScriptedPeer socket = greet(checker);
        return new Joined(socket.await(Control.Commit.class).join(), socket.product, checker);
    }

    private Joined prove(Joined stream) {
        publish(stream.join.stream(), ScriptedPeer.frame(Frame.PROBE, stream.join.nonce()));
        return stream;
    }

    /** Also shows that the server has read all that was published before. */
    private void firstGoesOn() throws Exception {
        publish(0, data(firstBytes, 3));
        firstBytes += 3;
        first.awaitBytes(firstBytes);
        assertThat(first.bytes()).isEqualTo(firstBytes);
        assertThat(first.switches).isEmpty();
    }

    private static byte[] data(long position, int length) {
        var bytes = TRAFFIC.fill(Unpooled.wrappedBuffer(new byte[length]).clear(), position, length);
        return ScriptedPeer.frame(Frame.DATA, position, ByteBufUtil.getBytes(bytes));
    }

    private void publish(int stream, byte[] frame) {
        rings.publish(ByteBuffer.wrap(frame)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putShort(6, (short) stream)
                .array());
    }

    private List<Integer> streamsWritten() {
        List<Integer> streams = new ArrayList<>();
        for (long index = 0, word;
                (word = Mem.getLongAcquire(rings.in.at(index))) != 0;
                index += Ring.recordBytes((int) word)) {
            streams.add(Frame.stream(rings.in.at(index) + Ring.FRAME_OFFSET));
        }
        return streams;
    }
}
