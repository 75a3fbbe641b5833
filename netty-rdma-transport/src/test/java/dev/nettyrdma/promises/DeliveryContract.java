package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.concat;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.socket.SocketChannel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a write has handed over arrives, although the channel is closed right after it. */
abstract class DeliveryContract extends TransportCase {
    /** Less than half of what {@link #SLOW_PAYLOAD} needs to pass a {@link Bottleneck}. */
    static final String SHORT_LINGER = "linger=400ms";

    static final byte[] SLOW_PAYLOAD = random(MIB);

    private final Sink far = new Sink();

    @Test
    @Tag("full")
    void aCloseOutlastsTheLingerTimeWhileThePeerReads() throws Exception {
        writeToASlowReader().close();

        far.awaitCleanEnd(SLOW_PAYLOAD);
    }

    @Test
    @Tag("full")
    void theEndOfTheLoopOutlastsTheLingerTimeWhileThePeerReads() throws Exception {
        writeToASlowReader().eventLoop().shutdownGracefully(0, 0, TimeUnit.SECONDS);

        far.awaitCleanEnd(SLOW_PAYLOAD);
    }

    @Test
    @Tag("full")
    void aHalfCloseAndThenACloseOutlastTheLingerTimeWhileThePeerReads() throws Exception {
        writeToASlowReader().shutdownOutput().addListener(ChannelFutureListener.CLOSE);

        far.awaitCleanEnd(SLOW_PAYLOAD);
    }

    /** Each size fits a loopback socket's default send buffer. A window of 0 stands for the default. */
    @ParameterizedTest
    @CsvSource({
        "4096, 4097, true",
        "4096, 12000, false",
        "65536, 300000, true",
        "65536, 300000, false",
        "0, 2097153, true",
        "0, 2097153, false"
    })
    void aCloseRightAfterTheFlushLosesNothingWhateverThePeersWindow(int window, int size, boolean reading)
            throws Exception {
        loops.server.option(ChannelOption.SO_RCVBUF, window > 0 ? window : null);
        loops.server.childOption(ChannelOption.AUTO_READ, reading);
        Channel channel = loops.connectTo(far);

        writeAndClose(channel, random(size));
        far.channel().config().setAutoRead(true);

        far.awaitCleanEnd(random(size));
    }

    @Test
    void aCloseRightAfterManySmallWritesAndAFileLosesNothing(@TempDir Path directory) throws Exception {
        Path file = Files.write(directory.resolve("file"), random(100_000));
        loops.server.option(ChannelOption.SO_RCVBUF, 64 * KIB).childOption(ChannelOption.AUTO_READ, false);
        Channel channel = loops.connectTo(far);
        byte[][] pieces = IntStream.range(500, 700).mapToObj(Bytes::random).toArray(byte[][]::new);

        loops.onClientLoop(() -> {
            Stream.of(pieces).forEach(piece -> channel.writeAndFlush(direct(piece), channel.voidPromise()));
            channel.writeAndFlush(new DefaultFileRegion(file.toFile(), 0, 100_000));
            channel.close();
        });
        far.channel().config().setAutoRead(true);

        far.awaitCleanEnd(concat(pieces), random(100_000));
    }

    @Test
    void aCloseBeforeTheServerHasGivenTheConnectionALoopLosesNothing() throws Exception {
        restartWith(transport.orTcp(), "activationTimeout=50ms");
        CompletableFuture<Runnable> held = new CompletableFuture<>();
        loops.server.handler(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object child) {
                held.complete(() -> ctx.fireChannelRead(child));
            }
        });
        ChannelFuture connected = loops.dial(loops.listen(() -> far), new Sink());
        Await.result(connected);
        assertThat(Transport.of(connected.channel()))
                .isEqualTo(
                        transport == Transport.AUTO ? Transport.PLAIN : transport.isBare() ? transport : Transport.TCP);

        writeAndClose(connected.channel(), random(100_000));
        Await.result(held).run();

        far.awaitCleanEnd(random(100_000));
    }

    @Test
    void aPeerThatTakesNothingForTheLingerTimeGetsEverythingOrAnError() throws Exception {
        restartWith("linger=50ms");
        loops.server.option(ChannelOption.SO_RCVBUF, 64 * KIB).childOption(ChannelOption.AUTO_READ, false);
        Channel channel = loops.connectTo(far);

        writeAndClose(channel, random(300_000));
        Await.result(loops.clientLoop.shutdownGracefully(0, 0, TimeUnit.SECONDS));
        far.channel().config().setAutoRead(true);

        far.awaitAllOrAnError(random(300_000));
    }

    @Test
    void aWriteThatFitsTheSendBufferSucceedsWhileThePeerIsPaused() throws Exception {
        loops.server.option(ChannelOption.SO_RCVBUF, 64 * KIB).childOption(ChannelOption.AUTO_READ, false);

        Await.result(loops.connectTo(far).writeAndFlush(direct(random(300_000))));

        far.channel().config().setAutoRead(true);
        far.awaitBytes(random(300_000));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aWriteThatFoundTheChannelFullFailsWhenEitherEndCloses(boolean byPeer) throws Exception {
        loops.server.childOption(ChannelOption.AUTO_READ, false);
        Channel channel = loops.connectTo(far);
        ChannelPromise last = channel.newPromise();

        loops.onClientLoop(() -> {
            while (channel.isWritable()) {
                channel.writeAndFlush(direct(new byte[16 * KIB]));
            }
            channel.writeAndFlush(direct(random(10)), last);
            if (!byPeer) {
                channel.close();
            }
        });
        far.channel().close();

        assertThat(Await.failure(last)).isInstanceOf(IOException.class);
    }

    private SocketChannel writeToASlowReader() throws Exception {
        restartWith(SHORT_LINGER);
        SocketChannel channel = loops.connect(Bottleneck.READER.listen(loops, far), new Sink());
        Await.result(channel.writeAndFlush(direct(SLOW_PAYLOAD)));
        return channel;
    }

    private void writeAndClose(Channel channel, byte[] payload) throws InterruptedException {
        ChannelPromise written = channel.newPromise();
        loops.onClientLoop(() -> {
            channel.writeAndFlush(direct(payload), written);
            channel.close();
        });
        Await.result(written);
    }
}
