package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static dev.nettyrdma.testing.OrdinaryServer.LOOPBACK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.unix.UnixChannelOption;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.ClosedChannelException;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a program may expect of a TCP socket, whichever lane is underneath: addresses, options and endings. */
abstract class SocketSemanticsContract extends LaneCase {
    SocketSemanticsContract(Lane lane) {
        super(lane);
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1, 127.0.0.1", "::1, ::1", "0.0.0.0, 127.0.0.1", "::, ::1", "::, 127.0.0.1"})
    void addressesAreThoseOfTheTcpConnection(String bound, String dialled) throws Exception {
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        Channel listener = rig.server
                .childHandler(Rig.initializer(child -> {
                    child.pipeline().addLast(new Echo());
                    accepted.complete(child);
                }))
                .bind(InetAddress.ofLiteral(bound), 0)
                .sync()
                .channel();
        InetSocketAddress listening = (InetSocketAddress) listener.localAddress();
        InetSocketAddress target = new InetSocketAddress(InetAddress.ofLiteral(dialled), listening.getPort());
        assertThat(listening.getPort()).isPositive();
        assertThat(listening.getAddress().isAnyLocalAddress()).isEqualTo(!bound.equals(dialled));

        RdmaSocketChannel client = echoThrough(rig.client, target);
        RdmaSocketChannel child = Await.result(accepted);
        Await.result(client.close());
        Await.result(child.closeFuture());

        // They outlive the connection, since access logs are written last.
        assertThat(client.remoteAddress()).isEqualTo(target).isEqualTo(child.localAddress());
        assertThat(client.localAddress()).isEqualTo(child.remoteAddress());
        assertThat(client.localAddress().getAddress()).isEqualTo(target.getAddress());
        assertThat(child.parent()).isSameAs(listener);
    }

    @Test
    void aPortCanBeBoundAgainAtOnce() throws Exception {
        SocketAddress address = new InetSocketAddress(LOOPBACK, 0);
        BlockingQueue<Channel> children = new LinkedBlockingQueue<>();
        rig.server.childHandler(Rig.initializer(child -> {
            children.add(child);
            child.pipeline().addLast(new Echo());
        }));
        for (int i = 0; i < 3; i++) {
            Channel listener = rig.server.bind(address).sync().channel();
            address = listener.localAddress();
            // One connection lives on, and the server ends the other, which leaves the port in TIME_WAIT.
            RdmaSocketChannel ended = echoThrough(rig.client, address);
            Await.result(children.take().close());
            Await.result(ended.closeFuture());
            echoThrough(rig.client, address);
            children.clear();
            Await.result(listener.close());
        }
    }

    @Test
    void theUsualOptionsAreAcceptedAndReadBack() throws Exception {
        Map<ChannelOption<?>, Object> options = Map.ofEntries(
                Map.entry(ChannelOption.TCP_NODELAY, false),
                Map.entry(ChannelOption.SO_KEEPALIVE, true),
                Map.entry(ChannelOption.SO_REUSEADDR, true),
                Map.entry(ChannelOption.SO_LINGER, 7),
                Map.entry(ChannelOption.SO_SNDBUF, 128 * KIB),
                Map.entry(ChannelOption.SO_RCVBUF, 96 * KIB),
                Map.entry(ChannelOption.IP_TOS, 0x68),
                Map.entry(ChannelOption.ALLOW_HALF_CLOSURE, true),
                Map.entry(UnixChannelOption.SO_REUSEPORT, true),
                // These four are read back from the kernel.
                Map.entry(EpollChannelOption.TCP_KEEPIDLE, 111),
                Map.entry(EpollChannelOption.TCP_KEEPINTVL, 22),
                Map.entry(EpollChannelOption.TCP_KEEPCNT, 3),
                Map.entry(EpollChannelOption.TCP_USER_TIMEOUT, 44_000));
        options.forEach((option, value) -> {
            rig.client.option(ChannelOption.valueOf(option.name()), value);
            rig.server.childOption(ChannelOption.valueOf(option.name()), value);
        });

        Rig.Pair pair = pair(new Recorder(), new Recorder());

        assertThat(pair.client().config().getOptions()).containsAllEntriesOf(options);
        assertThat(pair.server().config().getOptions()).containsAllEntriesOf(options);
        Await.result(pair.client().close());
        assertThat(pair.client().config().getOptions()).containsAllEntriesOf(options);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void soRcvbufBoundsWhatAPausedReaderIsSent(boolean onTheListener) throws Exception {
        if (onTheListener) {
            rig.server.option(ChannelOption.SO_RCVBUF, 64 * KIB);
        } else {
            rig.server.childOption(ChannelOption.SO_RCVBUF, 64 * KIB);
        }
        rig.server.childOption(ChannelOption.AUTO_READ, false);
        rig.client.option(ChannelOption.SO_SNDBUF, 64 * KIB);
        Checker server = new Checker(new Traffic(4));
        Rig.Pair pair = pair(new Recorder(), server);

        Await.result(
                pair.client().writeAndFlush(new Traffic(4).buffer(pair.client().alloc(), 0, 32 * KIB)));
        ChannelFuture rest =
                pair.client().writeAndFlush(new Traffic(4).buffer(pair.client().alloc(), 32 * KIB, MIB));

        assertThat(rest.await(100)).isFalse();
        pair.server().config().setAutoRead(true);
        Await.result(rest);
        server.awaitBytes(32 * KIB + MIB);
    }

    @Test
    void soLingerZeroClosesAtOnceAndResets() throws Exception {
        Recorder server = new Recorder();
        Rig.Pair pair = pair(new Recorder(), server);
        Await.result(server.active);
        Pause pause = new Pause(pair.server().eventLoop());

        pair.client().config().setSoLinger(0);
        Await.result(pair.client().close());
        pause.close();

        Await.result(server.inactive);
        assertThat(server.failures).singleElement().isInstanceOf(IOException.class);
        assertThat(server.failures.getFirst()).hasMessageContaining("reset");
    }

    @Test
    void soLingerBoundsTheWaitForAPeerThatIsStuck() throws Exception {
        Rig.Pair pair = pair(new Recorder(), new Checker(new Traffic(5)));
        Pause pause = new Pause(pair.server().eventLoop());

        pair.client().config().setSoLinger(1);
        ChannelFuture tooMuch =
                pair.client().writeAndFlush(new Traffic(5).buffer(pair.client().alloc(), 0, 16 * MIB));
        ChannelFuture closed = pair.client().close();

        assertThat(closed.await(100)).isFalse();
        assertThat(closed.await(Await.LIMIT_SECONDS / 2, TimeUnit.SECONDS)).isTrue();
        assertThat(Await.failure(tooMuch)).isInstanceOf(ClosedChannelException.class);
        pause.close();
    }

    /** Netty has this case too, but ships it disabled, and it throws on any transport. */
    @Test
    void aWriteAfterShutdownOutputFailsAndChangesNoWritability() throws Exception {
        rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        Recorder client = new Recorder();
        Rig.Pair pair = pair(client, new Recorder());
        Await.result(pair.client().shutdownOutput());

        assertThat(Await.failure(pair.client().writeAndFlush(bytes("x")))).isInstanceOf(ClosedChannelException.class);
        assertThat(Await.failure(pair.client().shutdownOutput())).isInstanceOf(ClosedChannelException.class);
        assertThat(client.writability).isEmpty();
        pair.server().writeAndFlush(bytes("still heard"));
        client.awaitText("still heard");
    }

    @Test
    void aCloseFailsWritesThatWereNotFlushedOrComeLater() throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();

        client.writeAndFlush(bytes("flushed"));
        ChannelFuture unflushed = client.write(bytes("not flushed"));
        client.close();

        assertThat(Await.failure(client.writeAndFlush(bytes("late")))).isInstanceOf(ClosedChannelException.class);
        assertThat(Await.failure(unflushed)).isInstanceOf(ClosedChannelException.class);
        Await.result(server.inactive);
        assertThat(server.text()).isEqualTo("flushed");
    }

    /** As an address filter or a connection limit does, before the channel's first event. */
    @ParameterizedTest
    @ValueSource(strings = {"", "421 too busy"})
    void aClientThatIsTurnedAwayAtOnceConnectsAndThenReadsTheEnd(String excuse) throws Exception {
        Channel listener = rig.listen(child -> {
            child.writeAndFlush(bytes(excuse));
            child.close();
        });
        for (int i = 0; i < 10; i++) {
            Recorder client = new Recorder();
            rig.connect(listener.localAddress(), client);

            Await.result(client.inactive);
            assertThat(client.text()).isEqualTo(excuse);
            assertThat(client.failures).isEmpty();
            assertThat(client.channel().lane()).isEqualTo(lane);
        }
    }

    @Test
    void aClientMayWriteAndCloseTheMomentThatItIsConnected() throws Exception {
        BlockingQueue<Recorder> accepted = new LinkedBlockingQueue<>();
        Channel listener = rig.listen(child -> {
            Recorder server = new Recorder();
            child.pipeline().addLast(server);
            accepted.add(server);
        });
        for (int i = 0; i < 10; i++) {
            rig.dial(listener.localAddress()).addListener((ChannelFuture connected) -> {
                connected.channel().writeAndFlush(bytes("fire and forget"));
                connected.channel().close();
            });

            Recorder server = accepted.take();
            Await.result(server.inactive);
            assertThat(server.text()).isEqualTo("fire and forget");
            assertThat(server.failures).isEmpty();
            assertThat(server.channel().lane()).isEqualTo(lane);
        }
    }

    /** As with NIO. The buffer still knows its address, where there may be other data by now. */
    @ParameterizedTest
    @ValueSource(ints = {100, 64 * KIB})
    void aBufferWhoseArenaHasClosedFailsItsWrite(int size) throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        ByteBuf stale;
        try (Arena arena = Arena.ofShared()) {
            stale = Unpooled.wrappedBuffer(arena.allocate(size).asByteBuffer());
        }

        assertThat(Await.failure(client.writeAndFlush(stale))).hasStackTraceContaining("Already closed");
        client.close();
        Await.result(server.inactive);
        assertThat(server.text()).isEmpty();
    }

    @Test
    void writesToAPeerThatHasClosedFailInTheEnd() throws Exception {
        rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true);
        Recorder client = new Recorder();
        Rig.Pair pair = pair(client, new Recorder());
        Await.result(pair.server().close());

        Await.until(
                "a write fails",
                () -> pair.client().writeAndFlush(bytes("x")).await().cause() instanceof IOException);
        Await.result(client.inactive);
    }
}
