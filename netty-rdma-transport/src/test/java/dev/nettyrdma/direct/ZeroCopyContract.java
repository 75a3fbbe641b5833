package dev.nettyrdma.direct;

import static dev.nettyrdma.internal.stats.Counter.BYTES_SENT;
import static dev.nettyrdma.internal.stats.Counter.COPIED_BYTES_RECEIVED;
import static dev.nettyrdma.internal.stats.Counter.COPIED_BYTES_SENT;
import static dev.nettyrdma.internal.stats.Counter.INLINE_SENDS;
import static dev.nettyrdma.internal.stats.Counter.RDMA_BYTES;
import static dev.nettyrdma.internal.stats.Counter.RENDEZVOUS_SENDS;
import static dev.nettyrdma.internal.stats.Counter.ZERO_COPY_BYTES_RECEIVED;
import static dev.nettyrdma.internal.stats.Counter.ZERO_COPY_BYTES_SENT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import io.netty.channel.socket.ChannelOutputShutdownException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The send protocols and zero-copy receive. Without an adapter all is copied, and the stream is the same. */
abstract class ZeroCopyContract extends Ends {
    private static final int ZERO_COPY_DEFAULT = 4 * KIB;
    private static final int RENDEZVOUS_DEFAULT = 256 * KIB;

    private final RdmaByteBufAllocator local = own(new RdmaByteBufAllocator(2 * MIB));
    private final RdmaByteBufAllocator readable = own(RdmaByteBufAllocator.remotelyReadable(2 * MIB));

    ZeroCopyContract(Fabric fabric) {
        super(fabric);
    }

    @Test
    void slicesDuplicatesAndCompositesOfKnownMemoryAreNotCopied() throws Exception {
        connect();
        ByteBuf padded = fill(local.directBuffer(70_100).writeZero(7), 70_000);
        assertSent(padded.slice(7, 70_000), 70_000);
        assertSent(
                fill(local.directBuffer(9_000).writeZero(3).skipBytes(3), 8_000).duplicate(), 8_000);
        assertSent(next(local, 50_000).asReadOnly(), 50_000);
        assertSent(next(blank(700_000)), 700_000);

        assertSent(
                Unpooled.wrappedBuffer(
                        fill(Unpooled.buffer(), 5_000),
                        next(local, 40_000),
                        next(local, 10),
                        next(ByteBufAllocator.DEFAULT, 20_000),
                        next(blank(30_000))),
                70_000);

        ByteBuf first = fill(local.directBuffer(11_000).writeZero(1_000), 10_000);
        ByteBuf last = fill(local.directBuffer(21_000), 20_000).writeZero(1_000);
        assertSent(Unpooled.wrappedBuffer(first, last).slice(1_000, 30_000), 30_000);
        assertStayedOnTheLane();
    }

    /** The peer has no reason of its own to acknowledge so few bytes. A change of lane can split a write like this. */
    @Test
    void aWriteThatStartsByReferenceAndEndsAsACopyCompletes() throws Exception {
        connect("window=64KiB");
        server.config().setAutoRead(false);
        Await.result(client.writeAndFlush(next(ByteBufAllocator.DEFAULT, 56 * KIB)));
        Runnable resumeClient = stall(client);
        server.config().setAutoRead(true);
        atServer.awaitBytes(streamBytes);
        Await.result(server.eventLoop().schedule(() -> {}, 1, TimeUnit.MILLISECONDS));

        // The task runs before the client hears of new credit, so it sends only 8 KiB.
        ByteBuf buffer = next(local, 12 * KIB);
        ChannelPromise written = client.newPromise();
        client.eventLoop().execute(() -> {
            client.writeAndFlush(buffer, written);
            client.config().setOption(RdmaChannelOption.ZERO_COPY_THRESHOLD, MIB);
        });
        resumeClient.run();

        atServer.awaitBytes(streamBytes);
        Await.result(written);
    }

    @Test
    void anotherArenasSegmentIsCopiedUnlessItHasAHandle() throws Exception {
        connect();
        MemorySegment memory = foreignArena().allocate(100_000);
        assertSent(next(memory), 0);
        try (var _ = RdmaArena.register(memory)) {
            assertSent(next(memory), 100_000);
        }
        assertSent(next(memory), 0);
    }

    @Test
    void payloadsGoInlineUpToTheThreshold() throws Exception {
        connect("inlineThreshold=100");
        for (int bytes : around(100)) {
            assertSent(next(local, bytes), 0);
            // EFA's inline room holds no more than a header.
            assertThat(count(INLINE_SENDS))
                    .as("%d bytes", bytes)
                    .isEqualTo(fabric.lane() == Lane.RC && bytes <= 100 ? 1 : 0);
        }
    }

    @Test
    void zeroCopyAndRendezvousStartAtTheirThresholds() throws Exception {
        connect("zeroCopyReceive=true");
        assertThresholds(ZERO_COPY_DEFAULT, RENDEZVOUS_DEFAULT);

        for (var channel : List.of(client, server)) {
            channel.config().setOption(RdmaChannelOption.ZERO_COPY_THRESHOLD, 1_000);
            channel.config().setOption(RdmaChannelOption.RENDEZVOUS_THRESHOLD, 50_000);
        }
        assertThresholds(1_000, 50_000);
        assertStayedOnTheLane();
    }

    private void assertThresholds(int zeroCopy, int rendezvous) throws Exception {
        for (int bytes : around(zeroCopy)) {
            int spared = bytes >= zeroCopy ? bytes : 0;
            assertSent(next(readable, bytes), spared);
            assertThat(count(ZERO_COPY_BYTES_RECEIVED)).as("%d bytes", bytes).isEqualTo(withAdapter(spared));
            assertThat(count(COPIED_BYTES_RECEIVED)).isEqualTo(bytes - withAdapter(spared));
        }
        for (int bytes : around(rendezvous)) {
            boolean pulled = fabric.canRead() && bytes >= rendezvous;
            assertSent(next(readable, bytes), bytes);
            assertThat(count(RENDEZVOUS_SENDS)).as("%d bytes", bytes).isEqualTo(pulled ? 1 : 0);
            assertThat(count(RDMA_BYTES)).isEqualTo(pulled ? bytes : 0);
        }
    }

    @Test
    @Tag(IN_ORDER)
    void aShortFrameDoesNotGetTheLongOnesBehindItCopied() throws Exception {
        connect("zeroCopyReceive=true");
        Runnable resume = stall(server);

        for (int bytes : List.of(ZERO_COPY_DEFAULT, 10, ZERO_COPY_DEFAULT)) {
            Await.result(client.writeAndFlush(next(ByteBufAllocator.DEFAULT, bytes)));
        }
        idle();
        resume.run();

        atServer.awaitBytes(streamBytes);
        settle();
        assertThat(count(ZERO_COPY_BYTES_RECEIVED)).isEqualTo(withAdapter(2 * ZERO_COPY_DEFAULT));
    }

    @Test
    @Tag(IN_ORDER)
    void aByteMoreThanAFragmentTakesASecondOne() throws Exception {
        connect("zeroCopyReceive=true", "zeroCopyThreshold=1", "fragmentSize=4KiB");
        List<Integer> reads = new CopyOnWriteArrayList<>();
        server.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                reads.add(((ByteBuf) message).readableBytes());
                ctx.fireChannelRead(message);
            }
        });
        settle();
        send(next(local, 8 * KIB));
        int fragment = reads.getFirst();

        for (int bytes : around(fragment)) {
            reads.clear();
            assertSent(next(local, bytes), bytes);
            if (fabric.hasAdapter()) {
                assertThat(reads).isEqualTo(bytes <= fragment ? List.of(bytes) : List.of(fragment, 1));
            }
        }
    }

    @Test
    void memoryThatPeersMayNotReadIsNeverPulled() throws Exception {
        connect();
        assertSent(next(local, 2 * RENDEZVOUS_DEFAULT), 2 * RENDEZVOUS_DEFAULT);
        assertThat(count(RDMA_BYTES)).isZero();
        assertThat(count(ZERO_COPY_BYTES_RECEIVED)).as("not asked for").isZero();
    }

    @Test
    void theStreamAndItsPromisesKeepTheirOrderAcrossTheProtocols() throws Exception {
        connect("rendezvousThreshold=32KiB", "zeroCopyReceive=true");
        Random random = new Random(1);
        List<Integer> completed = new CopyOnWriteArrayList<>();
        List<ChannelFuture> writes = new ArrayList<>();
        int pulls = 0;
        for (int i = 0; i < 90; i++) {
            int number = i;
            int protocol = random.nextInt(4);
            ByteBuf buffer = switch (protocol) {
                case 0 -> next(ByteBufAllocator.DEFAULT, 1 + random.nextInt(100));
                case 1 -> next(ByteBufAllocator.DEFAULT, 1 + random.nextInt(70_000));
                case 2 -> next(local, 4 * KIB + random.nextInt(40_000));
                default -> next(readable, 32 * KIB + random.nextInt(20_000));
            };
            pulls += protocol == 3 ? 1 : 0;
            writes.add(client.write(buffer));
            writes.getLast().addListener(_ -> completed.add(number));
        }
        send(next(local, 1));

        assertThat(writes).allMatch(ChannelFuture::isSuccess);
        assertThat(completed)
                .isEqualTo(IntStream.range(0, writes.size()).boxed().toList());
        assertThat(count(RENDEZVOUS_SENDS)).isEqualTo(fabric.canRead() ? pulls : 0);
        assertThat(count(ZERO_COPY_BYTES_SENT) > count(RDMA_BYTES)).isEqualTo(fabric.hasAdapter());
        assertStayedOnTheLane();
    }

    @Test
    void aBufferIsHeldUntilThePeerHasItEvenAcrossClose() throws Exception {
        connect();
        ByteBuf buffer = next(local, 8_000);
        Runnable resume = stall(server);

        ChannelFuture written = client.writeAndFlush(buffer);
        Await.until("it is sent", () -> count(BYTES_SENT) == 8_000);
        ChannelFuture closed = client.close();
        local.close();
        idle();
        if (fabric.hasAdapter()) {
            assertThat(written.isDone()).isFalse();
            assertThat(buffer.refCnt()).isPositive();
        }

        resume.run();
        Await.result(written);
        Await.result(closed);
        assertThat(Await.result(atServer.ended)).isEqualTo(8_000);
        Await.until("the buffer is released", () -> buffer.refCnt() == 0);
        assertThat(count(ZERO_COPY_BYTES_SENT)).isEqualTo(withAdapter(8_000));
    }

    @Test
    void aWriteWhoseArenaClosedFailsAndSendsNobodyElsesBytes() throws Exception {
        connect();
        Arena theirs = foreignArena();
        MemorySegment memory = theirs.allocate(100_000);
        Arena earlier = foreignArena();
        ByteBuf stale = next(memory.reinterpret(earlier, null));
        ChannelFuture written = client.write(stale);
        earlier.close();
        // The same address, with a new owner.
        own(RdmaArena.register(memory.fill((byte) 1)));

        client.flush();

        assertThat(Await.failure(written))
                .isInstanceOf(ChannelOutputShutdownException.class)
                .hasCauseInstanceOf(IllegalStateException.class);
        assertThat(count(ZERO_COPY_BYTES_SENT)).isZero();
        assertThat(atServer.bytes()).isZero();
    }

    @Test
    void aHandlerThatKeepsEverythingGetsCopiesOnceTheBudgetIsUsed() throws Exception {
        atServer.keepingEverything();
        connect("zeroCopyReceive=true", "receivePoolSize=256KiB", "rendezvousThreshold=128KiB");
        while (streamBytes < (Await.IN_GUEST ? 6L : 40L) * MIB) {
            send(next(local, 300_000));
            send(next(readable, 300_000));
        }
        Await.result(client.close());
        rig.endLoops();

        assertThat(Await.result(atServer.ended)).isEqualTo(streamBytes);
        assertThat(count(ZERO_COPY_BYTES_RECEIVED) > 0).isEqualTo(fabric.hasAdapter());
        assertThat(count(COPIED_BYTES_RECEIVED)).isGreaterThan(MIB);
        assertStayedOnTheLane();
    }

    @Test
    void receivedBuffersOutliveTheirLoop() throws Exception {
        connect("zeroCopyReceive=true");
        List<ByteBuf> kept = new CopyOnWriteArrayList<>();
        server.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                kept.add(((ByteBuf) message).retain());
                ctx.fireChannelRead(message);
            }
        });
        settle();
        send(next(local, 100_000));
        send(next(readable, RENDEZVOUS_DEFAULT));
        local.close();
        readable.close();
        rig.endLoops();

        assertThat(count(ZERO_COPY_BYTES_RECEIVED) > RENDEZVOUS_DEFAULT).isEqualTo(fabric.hasAdapter());
        long offset = 0;
        for (ByteBuf buffer : kept) {
            TRAFFIC.check(buffer, offset);
            offset += buffer.readableBytes();
            assertThat(buffer.release()).isTrue();
        }
        assertThat(offset).isEqualTo(streamBytes);
    }

    /** Sends a buffer of which an adapter must take {@code sparedBytes} without a copy. */
    private void assertSent(ByteBuf buffer, int sparedBytes) throws Exception {
        int bytes = buffer.readableBytes();
        mark();
        send(buffer);
        assertThat(count(ZERO_COPY_BYTES_SENT)).as("of %d bytes", bytes).isEqualTo(withAdapter(sparedBytes));
        assertThat(count(COPIED_BYTES_SENT)).as("of %d bytes", bytes).isEqualTo(bytes - withAdapter(sparedBytes));
        Await.until("the buffer is released", () -> buffer.refCnt() == 0);
    }

    private int withAdapter(int bytes) {
        return fabric.hasAdapter() ? bytes : 0;
    }

    private static List<Integer> around(int threshold) {
        return List.of(threshold - 1, threshold, threshold + 1);
    }
}
