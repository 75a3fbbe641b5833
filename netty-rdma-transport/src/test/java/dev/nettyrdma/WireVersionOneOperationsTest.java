package dev.nettyrdma;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.SimNicExtension;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * The probe and the operations of wire version 1 in golden bytes, each as the product sends it and as it takes it. Keys
 * and pulls need an adapter, so the script is a client on simulated RC. The bytes never change.
 */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class WireVersionOneOperationsTest {
    private static final HexFormat HEX = HexFormat.of();
    private static final int ADDRESS_BYTES = 38;
    private static final String ZERO = "0000000000000000";
    private static final String WINDOW = "0000010000000000";
    private static final String GENERATION = "0100000000000000";
    private static final RegionToken THEIRS = new RegionToken(0x1122334455667788L, 1_000);
    private static final String THEIR_ID = "8877665544332211";
    /** What the product's memory, and the script's, start with. */
    private static final String CONTENT = "a0a1a2a3a4a5a6a7a8a9";

    private static final int OFFER_BYTES = 0x2000;

    private final Rig rig = new Rig("lanes=rc", "window=64k", "rendezvousThreshold=8KiB");
    private final LinkRig links = new LinkRig(RdmaRuntime.get().nicLane(Lane.RC));
    private final Script script = new Script();
    private final RdmaArena known = RdmaArena.remotelyReadable();
    private final List<String> delivered = new CopyOnWriteArrayList<>();
    private final MemorySegment ours = filled(Arena.ofAuto(), OFFER_BYTES);
    private Registrar.Registration ourKeys;
    private ScriptedPeer socket;
    private RdmaSocketChannel product;

    @BeforeEach
    void connect() throws Exception {
        rig.server.childOption(ChannelOption.SO_LINGER, 0);
        socket = ScriptedPeer.greeted(
                rig, ScriptedPeer.Role.CLIENT, List.of(Lane.RC), new SimpleChannelInboundHandler<ByteBuf>() {
                    @Override
                    protected void channelRead0(ChannelHandlerContext ctx, ByteBuf bytes) {
                        delivered.add(ByteBufUtil.hexDump(bytes));
                    }
                });
        Control.Offer offer = socket.await(Control.Offer.class);
        // The first release neither reads nor sends anything behind the lane's own address.
        byte[] address = new byte[ADDRESS_BYTES];
        offer.address().get(address);
        script.link = links.open(script, address);
        script.link.connect(address);
        links.await(() -> script.connected);
        socket.send(new Control.Answer(offer.generation(), ByteBuffer.wrap(script.link.address(), 0, ADDRESS_BYTES)));
        links.await(() -> !script.frames.isEmpty());
        script.sendFrame("00000000 04 00 0000" + ZERO + ZERO + WINDOW);
        links.await(socket.product::isDone);
        product = Await.result(socket.product);
        ourKeys = script.link
                .direct()
                .registrar()
                .register(ours.address(), OFFER_BYTES, Registrar.LOCAL_WRITE | Registrar.REMOTE_READ);
    }

    @AfterEach
    void close() throws Exception {
        try (rig;
                links;
                known;
                var _ = socket;
                var _ = ourKeys) {
            product.close();
            script.link.close();
        }
        assertThat(script.failure).isNull();
    }

    @Test
    void aProbeEachWayProvesTheLink() {
        assertThat(script.frames.getFirst()).isEqualTo(hex("00000000 04 00 0000" + ZERO + ZERO + WINDOW));
        assertThat(product.lane()).isEqualTo(Lane.RC);
    }

    @Test
    void readsAndWritesAreServed() throws Exception {
        MemorySegment memory = filled(Arena.ofAuto(), 10);
        String region = id(expose(memory, RegionAccess.READ_WRITE));

        script.send("09000000 00000000" + le(7) + region + le(2) + le(3));
        script.expect("0a000000 03000000" + le(7) + ZERO + ZERO + ZERO + "a2a3a4");
        script.expect("0c000000 00000000" + le(7) + ZERO + ZERO + ZERO);

        script.send("0b000000 02000000" + le(8) + region + le(4) + le(3) + "b4b5");
        script.send("0b000000 01000000" + le(8) + region + le(6) + le(1) + "b6");
        script.expect("0c000000 00000000" + le(8) + ZERO + ZERO + ZERO);
        assertThat(hex(memory)).isEqualTo("a0a1a2a3b4b5b6a7a8a9");
    }

    @Test
    void refusalsAreSentWithTheirStatus() throws Exception {
        String region = id(expose(filled(Arena.ofAuto(), 10), RegionAccess.READ));

        script.send("09000000 00000000" + le(7) + THEIR_ID + ZERO + le(1));
        script.expect("0c000000 00000000" + le(7) + "0100000000000000" + ZERO + ZERO);
        script.send("09000000 00000000" + le(8) + region + le(10) + le(1));
        script.expect("0c000000 00000000" + le(8) + "0200000000000000" + ZERO + ZERO);
        script.send("0b000000 01000000" + le(9) + region + ZERO + le(1) + "ff");
        script.expect("0c000000 00000000" + le(9) + "0300000000000000" + ZERO + ZERO);
    }

    @Test
    void readsAndWritesAreAskedFor() throws Exception {
        MemorySegment memory = filled(Arena.ofAuto(), 10);

        ChannelFuture read = product.readRemote(THEIRS, 5, memory.asSlice(0, 3));
        script.expect("09000000 00000000" + le(1) + THEIR_ID + le(5) + le(3));
        script.send("0a000000 03000000" + le(1) + ZERO + ZERO + ZERO + "b0b1b2");
        script.send("0c000000 00000000" + le(1) + ZERO + ZERO + ZERO);
        Await.result(read);

        ChannelFuture written = product.writeRemote(THEIRS, 6, memory.asSlice(0, 4));
        script.expect("0b000000 04000000" + le(2) + THEIR_ID + le(6) + le(4) + "b0b1b2a3");
        script.send("0c000000 00000000" + le(2) + ZERO + ZERO + ZERO);
        Await.result(written);
    }

    @Test
    void refusalsAreTakenByTheirStatus() throws Exception {
        Map<Integer, String> meanings = Map.of(1, "no such region", 2, "outside the region", 3, "kind of access");
        for (int status = 1; status <= 3; status++) {
            ChannelFuture read = product.readRemote(THEIRS, 5, Arena.ofAuto().allocate(4));
            script.expect("09000000 00000000" + le(status) + THEIR_ID + le(5) + le(4));
            script.send("0c000000 00000000" + le(status) + le(status) + ZERO + ZERO);
            assertThat(Await.failure(read)).hasMessageContaining(meanings.get(status));
        }
    }

    @Test
    void keysAreGivenAndRecalled() throws Exception {
        script.send("05000000 00000000" + THEIR_ID + GENERATION + ZERO + ZERO);
        script.expect("06000000 00000000" + THEIR_ID + "00000000 01000000" + ZERO + ZERO);

        MemorySegment memory = filled(known, 0x0304);
        Map<RegionAccess, String> codes =
                Map.of(RegionAccess.READ, "01", RegionAccess.WRITE, "02", RegionAccess.READ_WRITE, "03");
        for (RegionAccess access : RegionAccess.values()) {
            ExposedRegion region = expose(memory, access);
            script.send("05000000 00000000" + id(region) + GENERATION + ZERO + ZERO);
            script.expect("06000000 00000000" + id(region));
            String key = script.take(4);
            script.expect("01000000" + le(memory.address()) + codes.get(access) + "04030000000000");
            if (access != RegionAccess.WRITE) {
                assertReadable(memory.address(), key);
            }

            ChannelFuture revoked = region.revoke();
            script.expect("07000000 00000000" + id(region) + ZERO + ZERO + ZERO);
            // A revoke also ends by a timer. The answer to this query shows that the return before it was understood.
            script.send("08000000 00000000" + id(region) + ZERO + ZERO + ZERO);
            script.send("05000000 00000000" + id(region) + GENERATION + ZERO + ZERO);
            script.expect("06000000 00000000" + id(region) + "00000000 01000000" + ZERO + ZERO);
            Await.result(product.eventLoop().submit(() -> {}));
            assertThat(revoked.isSuccess()).isTrue();
        }
    }

    @Test
    void keysAreAskedForAndReturned() throws Exception {
        MemorySegment sink = known.allocate(3);

        ChannelFuture read = product.readRemote(THEIRS, 5, sink);
        script.expect("05000000 00000000" + THEIR_ID + GENERATION + ZERO + ZERO);
        script.send("06000000 00000000" + THEIR_ID + ourKey() + "01000000" + le(ours.address()) + "01 08000000000000");
        Await.result(read);
        assertThat(hex(sink)).isEqualTo("a5a6a7");

        script.send("07000000 00000000" + THEIR_ID + ZERO + ZERO + ZERO);
        script.expect("08000000 00000000" + THEIR_ID + ZERO + ZERO + ZERO);
    }

    @Test
    void anOfferIsMadeAndMayBeDeclined() throws Exception {
        ChannelFuture whole = expectAnOffer();
        script.send("04000000 00000000 0020000000000000" + ZERO + ZERO + ZERO);
        Await.result(whole);

        expectAnOffer();
        script.send("04000000 00000000 0800000000000000 0100000000000000" + ZERO + ZERO);
        links.await(() -> script.data.length() == 2 * (OFFER_BYTES - 8));
        assertThat(script.data).startsWith("a8a900");

        product.writeAndFlush(Unpooled.wrappedBuffer(known.allocate(OFFER_BYTES).asByteBuffer()));
        links.await(() -> script.data.length() == 2 * (2 * OFFER_BYTES - 8));
        assertThat(script.operations).isEmpty();
    }

    @Test
    void anOfferIsCancelled() throws Exception {
        // It is larger than the window, so it is not left to finish.
        product.writeAndFlush(Unpooled.wrappedBuffer(known.allocate(1 << 20).asByteBuffer()));
        script.expect("02000000 00000000" + GENERATION);
        script.take(24);
        product.shutdownOutput();
        script.expect("03000000 00000000" + ZERO + ZERO + ZERO + ZERO);
    }

    @Test
    void anOfferIsPulledOrDeclined() {
        script.send("02000000 00000000" + GENERATION + le(ours.address() + 2) + ourKey() + "00000000" + le(5));
        script.expect("04000000 00000000" + le(5) + ZERO + ZERO + ZERO);
        links.await(() -> !delivered.isEmpty());
        assertThat(delivered).containsExactly("a2a3a4a5a6");

        product.shutdownInput().syncUninterruptibly();
        script.send("02000000 00000000" + GENERATION + le(ours.address()) + ourKey() + "00000000" + le(5));
        script.expect("04000000 00000000" + ZERO + "0100000000000000" + ZERO + ZERO);
    }

    @Test
    void aCancelledOfferIsGivenUp() {
        // An offer for a link that is yet to come waits.
        script.send("02000000 00000000" + le(2) + le(ours.address()) + ourKey() + "00000000" + le(5));
        script.send("03000000 00000000" + ZERO + ZERO + ZERO + ZERO);
        script.expect("04000000 00000000" + ZERO + ZERO + ZERO + ZERO);
        assertThat(delivered).isEmpty();
    }

    private ChannelFuture expectAnOffer() {
        MemorySegment memory = filled(known, OFFER_BYTES);
        ChannelFuture written = product.writeAndFlush(Unpooled.wrappedBuffer(memory.asByteBuffer()));
        script.expect("02000000 00000000" + GENERATION + le(memory.address()));
        String key = script.take(4);
        script.expect("00000000 0020000000000000");
        assertReadable(memory.address(), key);
        return written;
    }

    /** The adapter chooses keys, so only their use shows that one stood in the right place. */
    private void assertReadable(long address, String key) {
        MemorySegment sink = ours.asSlice(100, 10).fill((byte) 0);
        CompletableFuture<Optional<LaneException>> done = new CompletableFuture<>();
        script.link
                .direct()
                .start(new DirectAccess.Transfer(
                        false,
                        sink.address(),
                        ourKeys.localKey(),
                        address,
                        Integer.reverseBytes(HexFormat.fromHexDigits(key)),
                        (int) sink.byteSize(),
                        failure -> done.complete(Optional.ofNullable(failure))));
        links.await(done::isDone);
        assertThat(done.join()).isEmpty();
        assertThat(hex(sink)).isEqualTo(CONTENT);
    }

    private ExposedRegion expose(MemorySegment memory, RegionAccess access) throws InterruptedException {
        return Await.result(product.eventLoop().submit(() -> product.expose(memory, access)));
    }

    private String ourKey() {
        return HEX.toHexDigits(Integer.reverseBytes(ourKeys.remoteKey()));
    }

    private static MemorySegment filled(Arena arena, int bytes) {
        return arena.allocate(bytes).copyFrom(MemorySegment.ofArray(HEX.parseHex(CONTENT)));
    }

    private static String id(ExposedRegion region) {
        return le(region.token().id());
    }

    private static String le(long field) {
        return HEX.toHexDigits(Long.reverseBytes(field));
    }

    private static String hex(MemorySegment memory) {
        return HEX.formatHex(memory.toArray(JAVA_BYTE));
    }

    private static String hex(String spaced) {
        return spaced.replace(" ", "");
    }

    /** The client's end of the link. It holds everything as hex, and uses none of the product's wire constants. */
    private final class Script implements LinkOwner {
        final List<String> frames = new ArrayList<>();
        final StringBuilder operations = new StringBuilder();
        final StringBuilder data = new StringBuilder();
        Link link;
        boolean connected;
        LaneException failure;

        private final Loop loop = links.newLoop();
        private long sent;
        private long received;

        void send(String operation) {
            int length = hex(operation).length() / 2;
            String header = HEX.toHexDigits(Integer.reverseBytes(length)) + "02 00 0000";
            sendFrame(header + le(sent) + le(received) + WINDOW + operation);
            sent += length;
        }

        void sendFrame(String frame) {
            byte[] bytes = HEX.parseHex(hex(frame));
            long memory = bytes.length == 32 ? link.claimHeader() : link.claim();
            assertThat(memory).isNotZero();
            Mem.copy(bytes, 0, memory, bytes.length);
            link.commit(bytes.length - 32);
            link.flush();
        }

        void expect(String operation) {
            assertThat(take(hex(operation).length() / 2)).isEqualTo(hex(operation));
        }

        String take(int bytes) {
            links.await(() -> operations.length() >= 2 * bytes || !product.isOpen());
            assertThat(product.isOpen()).as("the product took the script").isTrue();
            String taken = operations.substring(0, 2 * bytes);
            operations.delete(0, 2 * bytes);
            return taken;
        }

        @Override
        public boolean onFrame(long memory, int length) {
            String frame = hex(Mem.segment(memory, length));
            frames.add(frame);
            (frame.startsWith("02", 8) ? operations : data).append(frame.substring(64));
            received += length - 32;
            return true;
        }

        @Override
        public Loop loop() {
            return loop;
        }

        @Override
        public Settings settings() {
            return links.settings;
        }

        @Override
        public InetAddress localAddress() {
            return Rig.serverAddress();
        }

        @Override
        public void onConnected() {
            connected = true;
        }

        @Override
        public void onFailed(LaneException cause) {
            failure = cause;
        }

        @Override
        public void onWritable() {}

        @Override
        public InetAddress remoteAddress() {
            return Rig.serverAddress();
        }

        @Override
        public void keep(int stream, int type, long position, long payload, int length) {}
    }
}
