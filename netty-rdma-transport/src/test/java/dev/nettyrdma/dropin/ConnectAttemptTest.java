package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static dev.nettyrdma.testing.OrdinaryServer.LOOPBACK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.socket.SocketChannel;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketTimeoutException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.UnresolvedAddressException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Binds and connects that fail. Every case also runs on Netty's epoll channels, which shows that the expectation is
 * epoll's. The first four stand in for Netty's SocketConnectionAttemptTest, which dials an outside address.
 */
@ParameterizedClass
@ValueSource(booleans = {true, false})
class ConnectAttemptTest {
    private final Rig rig = new Rig();
    private final List<AutoCloseable> sockets = new ArrayList<>();
    private final Recorder recorder = new Recorder();
    private final Bootstrap client;
    private final ServerBootstrap server;

    ConnectAttemptTest(boolean ours) {
        client = new Bootstrap()
                .group(rig.clientGroup)
                .channel(ours ? RdmaSocketChannel.class : EpollSocketChannel.class)
                .handler(recorder);
        server = new ServerBootstrap()
                .group(rig.serverGroup)
                .channel(ours ? RdmaServerSocketChannel.class : EpollServerSocketChannel.class)
                .childHandler(new Echo());
    }

    @AfterEach
    void close() throws Exception {
        for (AutoCloseable socket : sockets) {
            socket.close();
        }
        rig.close();
    }

    @Test
    void aConnectThatIsNotAnsweredTimesOut() throws Exception {
        ChannelFuture connect =
                client.option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 100).connect(unanswering());

        assertThat(Await.failure(connect)).isInstanceOf(ConnectTimeoutException.class);
        assertClosedAndNeverActive(connect.channel());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aConnectIsRefused(boolean halfClosure) throws Exception {
        SocketAddress refusing = refusing();
        ChannelFuture connect =
                client.option(ChannelOption.ALLOW_HALF_CLOSURE, halfClosure).connect(refusing);

        assertThat(Await.failure(connect))
                .isInstanceOf(ConnectException.class)
                .hasMessageContaining(refusing.toString());
        assertClosedAndNeverActive(connect.channel());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aConnectIsCancelled(boolean byClosing) throws Exception {
        Channel channel = registered();
        ChannelFuture connect = channel.connect(unanswering());
        ChannelFuture write = channel.writeAndFlush(bytes("waits for the connect"));
        assertThat(connect.await(50)).isFalse();
        assertThat(write.isDone()).isFalse();

        if (byClosing) {
            channel.close();
            assertThat(Await.failure(connect)).isInstanceOf(ClosedChannelException.class);
        } else {
            assertThat(connect.cancel(true)).isTrue();
        }
        assertThat(Await.failure(write)).isInstanceOf(ClosedChannelException.class);
        assertClosedAndNeverActive(channel);
    }

    @Test
    void aSecondConnectFails() throws Exception {
        Channel channel = registered();
        SocketAddress address = unanswering();
        channel.connect(address);

        assertThat(Await.failure(channel.connect(address))).isInstanceOf(ConnectionPendingException.class);
    }

    @Test
    void anUnconnectedChannelRefusesWrites() throws Exception {
        assertThat(Await.failure(registered().writeAndFlush(bytes("x")))).isInstanceOf(NotYetConnectedException.class);
    }

    @Test
    void anUnresolvedAddressIsRefused() throws Exception {
        SocketAddress unresolved = InetSocketAddress.createUnresolved("localhost", 1);

        assertThat(Await.failure(registered().connect(unresolved))).isInstanceOf(UnresolvedAddressException.class);
        assertThat(Await.failure(server.bind(unresolved))).isInstanceOf(UnresolvedAddressException.class);
    }

    @Test
    void aClosedChannelRefusesEverything() throws Exception {
        SocketChannel channel = registered();
        Await.result(channel.close());

        for (ChannelFuture refused : List.of(
                channel.connect(refusing()),
                channel.bind(new InetSocketAddress(LOOPBACK, 0)),
                channel.writeAndFlush(bytes("x")),
                channel.shutdownInput(),
                channel.shutdownOutput())) {
            assertThat(Await.failure(refused)).isInstanceOf(ClosedChannelException.class);
        }
    }

    @Test
    void aPortInUseCannotBeBound() throws Exception {
        SocketAddress taken = server.bind(LOOPBACK, 0).sync().channel().localAddress();

        for (ChannelFuture refused : List.of(server.bind(taken), client.connect(refusing(), taken))) {
            Throwable cause = Await.failure(refused);
            // Epoll's is a bare IOException, where NIO's is a BindException too.
            boolean ours = refused.channel().getClass().getPackage() == Lane.class.getPackage();
            assertThat(cause).isInstanceOf(ours ? BindException.class : IOException.class);
            Await.result(refused.channel().closeFuture());
        }
    }

    /** Connects until the kernel stops answering, which it does when the listener's backlog is full. */
    static void fillBacklog(SocketAddress listener, List<? super Socket> connected) throws IOException {
        for (int i = 0; i < 64; i++) {
            Socket socket = new Socket();
            try {
                socket.setSoTimeout(Await.LIMIT_SECONDS * 1000);
                socket.connect(listener, 100);
                connected.add(socket);
            } catch (SocketTimeoutException full) {
                socket.close();
                return;
            }
        }
        throw new AssertionError("the backlog never filled");
    }

    private SocketAddress unanswering() throws IOException {
        ServerSocket listener = new ServerSocket(0, 1, LOOPBACK);
        sockets.add(listener);
        fillBacklog(listener.getLocalSocketAddress(), sockets);
        return listener.getLocalSocketAddress();
    }

    /** A port that this test holds, and does not listen on. */
    private SocketAddress refusing() throws IOException {
        Socket holder = new Socket();
        sockets.add(holder);
        holder.bind(new InetSocketAddress(LOOPBACK, 0));
        return holder.getLocalSocketAddress();
    }

    private SocketChannel registered() throws InterruptedException {
        return (SocketChannel) client.register().sync().channel();
    }

    private void assertClosedAndNeverActive(Channel channel) throws InterruptedException {
        Await.result(channel.closeFuture());
        Await.result(recorder.unregistered);
        assertThat(recorder.active).isNotDone();
        assertThat(recorder.inactive).isNotDone();
        assertThat(recorder.failures).isEmpty();
    }
}
