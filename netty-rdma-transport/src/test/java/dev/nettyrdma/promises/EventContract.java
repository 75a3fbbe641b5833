package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelProgressiveFuture;
import io.netty.channel.ChannelProgressiveFutureListener;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.FixedRecvByteBufAllocator;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.timeout.IdleStateEvent;
import io.netty.handler.timeout.IdleStateHandler;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** When the application hears of things, and in what order. */
abstract class EventContract extends TransportCase {
    private static final byte[] WORD = random(10);

    @Test
    void aLoopSleepsAfterItsChannelHasShutItsInputDown() throws Exception {
        Await.result(loops.connectTo(new Sink()).shutdownInput());
        Callable<Long> cpuNs = () -> ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();

        Await.until("the loop is idle for a while", () -> {
            long beforeNs = Await.result(loops.clientLoop.submit(cpuNs));
            Thread.sleep(100);
            return Await.result(loops.clientLoop.submit(cpuNs)) - beforeNs < 1_000_000;
        });
    }

    private final Sink near = new Sink();
    private final Sink far = new Sink();

    @ParameterizedTest
    @CsvSource({"2, false", "2, true", "60, false", "60, true"})
    void flushesGoOutWhileTheLoopIsStillBusy(int flushes, boolean voidPromise) throws Exception {
        // An SRD link has only a share of the send queue, and gets its entries back when the loop polls.
        int count = transport == Transport.SRD ? Math.min(flushes, 16) : flushes;

        assertFlushedAtOnce(loops.connectTo(far), count, voidPromise);
    }

    @Test
    void aDenseBurstArrivesAndLaterFlushesGoOutAtOnceAgain() throws Exception {
        Channel channel = loops.connect(near, far);
        loops.onClientLoop(() -> flush(channel, 1000, true));
        far.awaitBytes(words(1000));
        // Each read takes the loop another turn away from the burst.
        for (int i = 1; i <= 3; i++) {
            far.channel().writeAndFlush(direct(WORD));
            near.awaitBytes(words(i));
        }

        assertFlushedAtOnce(channel, 5, true);
    }

    @Test
    void flushesFromAReadHandlerGoOutBeforeItReturns() throws Exception {
        CompletableFuture<Void> resume = newGate();
        Channel channel = loops.connect(near, new Sink() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                super.channelRead(ctx, message);
                flush(ctx.channel(), 3, false);
                resume.join();
            }
        });

        channel.writeAndFlush(direct(new byte[1]));

        near.awaitBytes(words(3));
        assertThat(resume.complete(null)).as("the handler was still busy").isTrue();
    }

    @Test
    void flushesThatCameWhileTheReaderWasBusyAreReadTogether() throws Exception {
        List<Integer> reads = new CopyOnWriteArrayList<>();
        Sink reader = new Sink() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                reads.add(((ByteBuf) message).readableBytes());
                super.channelRead(ctx, message);
            }
        };
        Channel channel = loops.connectTo(reader);
        CompletableFuture<Void> resume = runAndBlock(loops.serverLoop, () -> {});

        loops.onClientLoop(() -> flush(channel, 2, false));
        resume.complete(null);

        reader.awaitBytes(words(2));
        assertThat(reads).containsExactly(2 * WORD.length);
    }

    @Test
    void channelInactiveDoesNotWaitForAStuckPeerButTheCloseDoes() throws Exception {
        Channel channel = loops.connect(near, far);
        Await.until(
                "no upgrade is to come", () -> transport != Transport.AUTO || Transport.of(channel) == Transport.SHM);
        CompletableFuture<Void> resume = runAndBlock(loops.serverLoop, () -> {});

        channel.writeAndFlush(direct(WORD));
        ChannelFuture closed = channel.close();

        Await.result(near.inactive);
        assertThat(channel.isOpen() || channel.isActive()).isFalse();
        loops.onClientLoop(() -> {});
        assertThat(closed.isDone()).as("the close has completed").isEqualTo(transport.isBare());
        assertThat(resume.complete(null)).as("the peer was still stuck").isTrue();
        Await.result(closed);
        far.awaitCleanEnd(WORD);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 5, 30_000})
    void aPausedReaderGetsTheLastBytesAndThePeersClose(int size) throws Exception {
        loops.server.childOption(ChannelOption.AUTO_READ, false);

        loops.connectTo(far).writeAndFlush(direct(random(size))).addListener(ChannelFutureListener.CLOSE);

        far.awaitCleanEnd(random(size));
    }

    @Test
    void aPausedReaderLearnsOfAHalfCloseAndCanStillAnswer() throws Exception {
        loops.server.childOption(ChannelOption.AUTO_READ, false).childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        SocketChannel channel = loops.connect(near, far);

        channel.writeAndFlush(direct(random(30_000)));
        channel.shutdownOutput();

        Await.until("the input has ended", () -> far.events.contains(ChannelInputShutdownReadComplete.INSTANCE));
        assertThat(far.events)
                .containsSubsequence(ChannelInputShutdownEvent.INSTANCE, ChannelInputShutdownReadComplete.INSTANCE);
        far.awaitBytes(random(30_000));
        far.channel().writeAndFlush(direct(WORD)).addListener(ChannelFutureListener.CLOSE);
        near.awaitCleanEnd(WORD);
    }

    @Test
    void aPausedReaderLearnsOfAReset() throws Exception {
        loops.client.option(ChannelOption.AUTO_READ, false);
        loops.connect(near, far);

        far.channel().config().setSoLinger(0);
        far.channel().close();

        Await.result(near.inactive);
        assertThat(near.failures).singleElement().isInstanceOf(IOException.class);
    }

    /** A pool that is given the channel back by such a listener must not lend it again. */
    @ParameterizedTest
    @CsvSource({"true, true", "true, false", "false, true"})
    void theListenersOfFailedWritesFindTheChannelInactive(boolean resetByPeer, boolean reading) throws Exception {
        loops.server.childOption(ChannelOption.AUTO_READ, false).childOption(ChannelOption.SO_LINGER, 0);
        loops.client.option(ChannelOption.AUTO_READ, reading).option(ChannelOption.SO_LINGER, 0);
        Channel channel = loops.connect(near, far);
        List<String> seen = new CopyOnWriteArrayList<>();
        ChannelFutureListener listener =
                write -> seen.add((write.isSuccess() ? "sent" : "failed") + (channel.isActive() ? ", active" : ""));
        loops.onClientLoop(() -> {
            channel.write(direct(new byte[16 * MIB])).addListener(listener);
            channel.writeAndFlush(direct(WORD)).addListener(listener);
            channel.write(direct(WORD)).addListener(listener);
        });

        (resetByPeer ? far.channel() : channel).close();

        Await.result(near.inactive);
        assertThat(seen).containsExactly("failed", "failed", "failed");
    }

    @Test
    void aWriteShowsProgressEachTimeThatASlowReaderHasTakenALittle() throws Exception {
        Channel channel = connectToAPausedReader();
        AtomicLong progress = new AtomicLong();
        channel.writeAndFlush(
                direct(new byte[16 * MIB]),
                channel.newProgressivePromise().addListener(new ChannelProgressiveFutureListener() {
                    @Override
                    public void operationProgressed(ChannelProgressiveFuture write, long bytes, long total) {
                        progress.set(bytes);
                    }

                    @Override
                    public void operationComplete(ChannelProgressiveFuture write) {}
                }));

        for (int step = 0; step < 12; step++) {
            long before = progress.get();
            int target = far.size() + 192 * KIB;
            while (far.size() < target) {
                int size = far.size();
                far.channel().read();
                Await.until("the read is done", () -> far.size() > size);
            }
            Await.until("the write shows progress after " + target + " bytes", () -> progress.get() > before);
        }
    }

    @Test
    @Tag("full")
    void idleStateHandlerTellsASlowReaderFromAStoppedOne() throws Exception {
        Channel channel = connectToAPausedReader();
        channel.pipeline().addFirst(new IdleStateHandler(true, 0, 1, 0, TimeUnit.SECONDS));
        Future<?> reading = loops.serverLoop.scheduleAtFixedRate(far.channel()::read, 0, 125, TimeUnit.MILLISECONDS);

        channel.writeAndFlush(direct(new byte[16 * MIB]));

        Await.until("five seconds' worth has been read", () -> far.size() > MIB + 256 * KIB);
        // Netty fires the first idle event even if the output is moving.
        assertThat(near.events).doesNotContain(IdleStateEvent.WRITER_IDLE_STATE_EVENT);
        reading.cancel(false);
        Await.until("it is idle", () -> near.events.contains(IdleStateEvent.WRITER_IDLE_STATE_EVENT));
    }

    @ParameterizedTest
    @ValueSource(ints = {100, 1024, 50_000})
    void aReceiveHandleIsCalledInEpollsOrder(int size) throws Exception {
        StringBuilder calls = new StringBuilder();
        RecvByteBufAllocator recording =
                () -> new RecordingHandle(call -> calls.append(call).append(" "));
        loops.server.childOption(ChannelOption.RECVBUF_ALLOCATOR, recording);
        Sink reader = new Sink() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                calls.append("channelRead ");
                super.channelRead(ctx, message);
            }

            @Override
            public void channelReadComplete(ChannelHandlerContext ctx) {
                calls.append("channelReadComplete\n");
            }
        };

        loops.connectTo(reader).writeAndFlush(direct(random(size)));

        reader.awaitBytes(random(size));
        String read = "allocate attemptedBytesRead lastBytesRead ";
        String readLoop =
                "(reset )+(%sincMessagesRead channelRead continueReading ){0,%d}(%s)?readComplete channelReadComplete"
                        .formatted(read, RecordingHandle.MESSAGES_PER_READ, read);
        assertThat(Await.result(loops.serverLoop.submit(calls::toString)).lines())
                .isNotEmpty()
                .allSatisfy(line -> assertThat(line).matches(readLoop));
    }

    @Test
    void aLoopThatStalledPastTheConnectTimeoutStillConnects() throws Exception {
        // Also loads the classes, which would use up the time.
        loops.assertServing();
        InetSocketAddress address = loops.listen(() -> far);
        ChannelFuture registered = loops.client
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 300)
                .handler(near)
                .register();
        Await.result(registered);
        Channel channel = registered.channel();
        ChannelPromise connected = channel.newPromise();

        CompletableFuture<Void> resume = runAndBlock(loops.clientLoop, () -> channel.connect(address, connected));
        Thread.sleep(350);
        resume.complete(null);

        Await.result(connected);
        transport.assertCarries(channel);
        channel.writeAndFlush(direct(WORD));
        far.awaitBytes(WORD);
    }

    @Test
    void aCloseAfterAnUnnoticedResetFailsTheWritesBeforeChannelInactive() throws Exception {
        loops.server.childOption(ChannelOption.SO_LINGER, 0).childOption(ChannelOption.AUTO_READ, false);
        Channel channel = loops.connect(near, far);
        ChannelFuture blocked = channel.writeAndFlush(direct(new byte[32 * KIB * KIB]));
        CompletableFuture<Boolean> failedFirst = near.inactive.thenApply(_ -> blocked.cause() != null);
        CompletableFuture<Void> reset = newGate();
        CompletableFuture<Void> busy = new CompletableFuture<>();
        Await.result(loops.clientLoop.submit(() -> {}));
        loops.clientLoop.execute(() -> {
            busy.complete(null);
            reset.join();
            channel.close();
        });

        Await.result(busy);
        Await.result(far.channel().close());
        // Long enough for the close to look at the socket first.
        Thread.sleep(20);
        reset.complete(null);

        assertThat(Await.result(failedFirst)).isTrue();
    }

    private void assertFlushedAtOnce(Channel channel, int flushes, boolean voidPromise) throws Exception {
        int earlier = far.size() / WORD.length;
        CompletableFuture<Void> resume = runAndBlock(loops.clientLoop, () -> flush(channel, flushes, voidPromise));

        far.awaitBytes(words(earlier + flushes));
        assertThat(resume.complete(null)).as("the loop was still busy").isTrue();
    }

    /** The writer's send buffer is small, and each {@code read()} at the far end takes at most 32 KiB. */
    private Channel connectToAPausedReader() throws InterruptedException {
        loops.client.option(ChannelOption.SO_SNDBUF, 32 * KIB).option(ChannelOption.SO_LINGER, 0);
        loops.server
                .childOption(ChannelOption.AUTO_READ, false)
                .childOption(ChannelOption.RECVBUF_ALLOCATOR, new FixedRecvByteBufAllocator(32 * KIB));
        return loops.connect(near, far);
    }

    private static void flush(Channel channel, int times, boolean voidPromise) {
        for (int i = 0; i < times; i++) {
            channel.writeAndFlush(direct(WORD), voidPromise ? channel.voidPromise() : channel.newPromise());
        }
    }

    private static byte[][] words(int count) {
        return Collections.nCopies(count, WORD).toArray(byte[][]::new);
    }

    /** It opens by itself before a test gives up waiting, so that a failed test does not leave a loop stuck. */
    private static CompletableFuture<Void> newGate() {
        return new CompletableFuture<Void>().completeOnTimeout(null, Await.LIMIT_SECONDS / 3, TimeUnit.SECONDS);
    }

    /** Runs the steps on the loop, and keeps it in that task until the returned future is completed. */
    private static CompletableFuture<Void> runAndBlock(EventLoop loop, Runnable steps) throws InterruptedException {
        CompletableFuture<Void> blocked = new CompletableFuture<>();
        CompletableFuture<Void> resume = newGate();
        loop.execute(() -> {
            steps.run();
            blocked.complete(null);
            resume.join();
        });
        Await.result(blocked);
        return resume;
    }
}
