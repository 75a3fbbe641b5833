package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketException;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever a peer writes into the shared memory, only its own connection closes. */
@ParameterizedClass
@EnumSource(ScriptedPeer.Role.class)
class RingGuardTest {
    private static final byte[] ACK = ScriptedPeer.frame(Frame.ACK, 0);
    private static final Traffic TRAFFIC = new Traffic(91);

    @Parameter
    ScriptedPeer.Role role;

    private final Ending ending = new Ending();
    private Rig rig;
    private Bystander bystander;
    private Baseline baseline;

    @BeforeEach
    void start() throws Exception {
        rig = new Rig("lanes=shm,tcp", "shm.ringSize=" + ScriptedRings.RING_BYTES);
        bystander = new Bystander(rig, Lane.SHM);
        baseline = Baseline.now();
    }

    @AfterEach
    void finish() throws Exception {
        try (Rig _ = rig) {
            baseline.awaitReturn();
            bystander.check();
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 31, -2, ScriptedRings.RING_BYTES - 31, (1L << 32) + 32, Long.MIN_VALUE, Long.MAX_VALUE})
    void aRecordOfAnImpossibleLength(long word) throws Exception {
        try (ScriptedRings peer = new ScriptedRings(rig, role, ending)) {
            peer.publish(word, ACK);
            assertRefused(
                    peer, "a record in shared memory claims a length of " + (int) word + " in lap " + (word >>> 32));
        }
    }

    @Test
    void aRecordThatWouldRunPastTheEndOfTheRing() throws Exception {
        try (ScriptedRings peer = new ScriptedRings(rig, role, ending)) {
            peer.publish(ACK);
            peer.publish(ScriptedRings.RING_BYTES - Ring.FRAME_OFFSET, ACK);
            assertRefused(peer, "a record in shared memory claims a length");
        }
    }

    static Stream<Arguments> frames() {
        return Stream.of(
                Arguments.of("gives another length", ScriptedPeer.frame(Frame.DATA, 1 << 20, 0, 0, 0, new byte[8])),
                Arguments.of("starts at position 64", ScriptedPeer.frame(Frame.DATA, 64, new byte[8])),
                Arguments.of("position 9 was acknowledged", ScriptedPeer.frame(Frame.ACK, 0, 0, 9, 0)),
                Arguments.of("credit up to offset -5", ScriptedPeer.frame(Frame.ACK, 0, 0, 0, -5)),
                Arguments.of("unknown frame type 5", ScriptedPeer.frame(Frame.CONTROL, 0, new byte[8])));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("frames")
    void aBadFrameInAGoodRecord(String error, byte[] frame) throws Exception {
        try (ScriptedRings peer = new ScriptedRings(rig, role, ending)) {
            peer.publish(frame);
            assertRefused(peer, error);
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {-64, 1, ScriptedRings.RING_BYTES + 64, Long.MAX_VALUE - 63})
    void aReadersIndexOutOfRange(long head) throws Exception {
        try (ScriptedRings peer = new ScriptedRings(rig, role, ending)) {
            Mem.putLongRelease(peer.in.head(), head);
            ChannelFuture written = write(peer, 1 << 20);
            assertRefused(peer, "the reader's index in shared memory is out of range");
            assertThat(Await.failure(written)).isInstanceOf(ProtocolException.class);
        }
    }

    /** A switch takes unread frames back from the ring, where the peer could change them. */
    @ParameterizedTest
    @CsvSource({
        "0, 7, vanished from the lane",
        "0, 60000, was changed after it was sent",
        "40, 500, 'position 500 was acknowledged'"
    })
    void aSentRecordThatThePeerChanged(int offset, long value, String error) throws Exception {
        try (ScriptedRings peer = new ScriptedRings(rig, role, ending)) {
            Await.result(write(peer, 100));
            peer.awaitFirstRecord();
            Mem.putLongRelease(peer.in.at(0) + offset, value);
            dropTheLink(peer);
            assertRefused(peer, error);
        }
    }

    @Test
    void newRingsHoldNothingOfEarlierConnections() throws Exception {
        try (ScriptedRings earlier = new ScriptedRings(rig, role, new Ending())) {
            Await.result(write(earlier, 30_000));
            assertThat(nonZeroBytes(earlier)).isGreaterThan(25_000);
        }
        try (ScriptedRings peer = new ScriptedRings(rig, role, ending)) {
            Await.result(write(peer, 1));
            bystander.check();
            assertThat(nonZeroBytes(peer))
                    .as("a header, a byte and the control words")
                    .isLessThan(20);
        }
    }

    @Test
    void seededScribbles() throws Exception {
        int refused = 0;
        for (int seed = 0; seed < 150; seed++) {
            Ending end = new Ending();
            try (ScriptedRings peer = new ScriptedRings(rig, role, end)) {
                ChannelFuture written = write(peer, 200_000);
                peer.awaitFirstRecord();
                scribble(peer, new SplittableRandom(seed));
                peer.socket.hangUp();
                Throwable cause = Await.result(end.cause);
                assertThat(cause).as("seed %d", seed).isInstanceOfAny(ProtocolException.class, SocketException.class);
                Await.result(peer.product.closeFuture());
                Await.until("the write of seed " + seed + " has an outcome", written::isDone);
                refused += cause instanceof ProtocolException ? 1 : 0;
            }
        }
        assertThat(refused).isGreaterThan(75);
    }

    /** Sends good frames, so that the reader keeps moving, and damages headers and indices of both rings under it. */
    private static void scribble(ScriptedRings peer, SplittableRandom random) throws IOException {
        long position = 0;
        for (int step = 0; step < 30; step++) {
            byte[] frame = ScriptedPeer.frame(Frame.DATA, position, new byte[random.nextInt(1500)]);
            position += frame.length - Frame.HEADER_BYTES;
            if (random.nextInt(20) == 0) {
                frame[random.nextInt(Frame.HEADER_BYTES)] ^= (byte) (1 << random.nextInt(8));
            }
            peer.publish(random.nextInt(40) == 0 ? oddWord(random) : frame.length, frame);
            Ring ring = random.nextBoolean() ? peer.in : peer.out;
            long address = switch (random.nextInt(8)) {
                case 0 -> ring.head();
                case 1 -> ring.sleep();
                case 2 -> ring.at(8L * random.nextInt(8));
                default -> ring.at(8L * random.nextInt(ScriptedRings.RING_BYTES / 8));
            };
            Mem.putLongRelease(address, oddWord(random));
            peer.wake();
        }
        if (random.nextBoolean()) {
            dropTheLink(peer);
        }
    }

    private static long oddWord(SplittableRandom random) {
        return switch (random.nextInt(4)) {
            case 0 -> Ring.PADDING;
            case 1 -> (long) Ring.LINE_BYTES * random.nextInt(1100);
            case 2 -> random.nextInt(2 * ScriptedRings.RING_BYTES);
            default -> random.nextLong() >> random.nextInt(64);
        };
    }

    private static void dropTheLink(ScriptedRings peer) throws IOException {
        peer.socket.send(new Control.Down(1, LaneException.Reason.NO_DEVICE, "a test says so"));
    }

    private static long nonZeroBytes(ScriptedRings peer) {
        byte[] file = peer.wholeFile();
        return IntStream.range(0, file.length).filter(i -> file[i] != 0).count();
    }

    private static ChannelFuture write(ScriptedRings peer, int bytes) {
        return peer.product.writeAndFlush(TRAFFIC.buffer(peer.product.alloc(), 0, bytes));
    }

    private void assertRefused(ScriptedRings peer, String error) throws Exception {
        assertThat(peer.socket.await(Control.Abort.class).text()).contains(error);
        peer.socket.awaitHangUp();
        assertThat(Await.result(ending.cause))
                .isInstanceOf(ProtocolException.class)
                .hasMessageContainingAll("the peer broke the netty-rdma protocol", error);
        Await.result(peer.product.closeFuture());
    }

    /** Notes the pipeline's first exception, or null if there was none. */
    private static final class Ending extends ChannelInboundHandlerAdapter {
        final CompletableFuture<Throwable> cause = new CompletableFuture<>();

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable caught) {
            cause.complete(caught);
        }

        @Override
        public void channelInactive(ChannelHandlerContext ctx) {
            cause.complete(null);
        }
    }
}
