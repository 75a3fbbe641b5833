package dev.nettyrdma.agent;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.agent.monitor.ConnectionInfo;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandler;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.SingleThreadEventLoop;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.DatagramChannel;
import io.netty.channel.socket.DatagramPacket;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioChannelOption;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What an application that knows nothing of the agent may do with its channels. This JVM runs under the agent. */
@Timeout(120)
@SuppressWarnings("deprecation") // Applications still use the old groups.
class ChannelsTest {
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    enum Kind {
        EPOLL(EpollServerSocketChannel.class, EpollSocketChannel.class, EpollDatagramChannel.class),
        NIO(NioServerSocketChannel.class, NioSocketChannel.class, NioDatagramChannel.class);

        final Class<? extends ServerChannel> listener;
        final Class<? extends SocketChannel> socket;
        final Class<? extends DatagramChannel> datagram;

        Kind(
                Class<? extends ServerChannel> listener,
                Class<? extends SocketChannel> socket,
                Class<? extends DatagramChannel> datagram) {
            this.listener = listener;
            this.socket = socket;
            this.datagram = datagram;
        }
    }

    private final BlockingQueue<Channel> accepted = new LinkedBlockingQueue<>();
    private final Recorder client = new Recorder();
    private EventLoopGroup group;
    private Bootstrap bootstrap;
    private ServerBootstrap server;

    @AfterEach
    void stop() throws InterruptedException {
        group.shutdownGracefully(0, 0, TimeUnit.SECONDS).sync();
    }

    private void start(Kind kind) {
        group = kind == Kind.EPOLL ? new EpollEventLoopGroup(1) : new NioEventLoopGroup(1);
        bootstrap = new Bootstrap().group(group).channel(kind.socket).handler(client);
        server = new ServerBootstrap().group(group);
    }

    private SocketAddress listen(Class<? extends ServerChannel> type, SocketAddress address)
            throws InterruptedException {
        return server.clone()
                .channel(type)
                .childHandler(new Echo())
                .bind(address)
                .sync()
                .channel()
                .localAddress();
    }

    private Channel connect(Kind kind) throws Exception {
        Channel channel =
                bootstrap.connect(listen(kind.listener, ANY_PORT)).sync().channel();
        Jmx.awaitShm(channel);
        client.echo(channel, "hello");
        return channel;
    }

    @ParameterizedTest
    @EnumSource
    void theApplicationKeepsItsOwnClassesAndSeesNothingNew(Kind kind) throws Exception {
        start(kind);
        Channel channel = connect(kind);
        Channel child = accepted.take();

        assertThat(List.of(channel, child)).hasOnlyElementsOfType(kind.socket);
        assertThat(child.parent()).isInstanceOf(kind.listener);
        assertThat(child.remoteAddress()).isEqualTo(channel.localAddress());
        assertThat(channel.pipeline().toMap().values()).containsExactly(client);
        assertThat(channel.newPromise().channel()).isSameAs(channel);
        assertThat(client.events).isEmpty();
        SingleThreadEventLoop loop = (SingleThreadEventLoop) channel.eventLoop();
        assertThat(loop.submit(loop::registeredChannels).get()).isEqualTo(3);
        assertThat(loop.submit(() -> {
                            List<Channel> all = new ArrayList<>();
                            loop.registeredChannelsIterator().forEachRemaining(all::add);
                            return all;
                        })
                        .get())
                .containsExactlyInAnyOrder(channel, child, child.parent());
        assertThat(Jmx.awaitConnection(channel, _ -> true))
                .extracting(ConnectionInfo::bytesSent, ConnectionInfo::bytesReceived)
                .containsOnly(5L);
    }

    @ParameterizedTest
    @EnumSource
    void anIdleLoopSleeps(Kind kind) throws Exception {
        start(kind);
        long thread = group.submit(() -> Thread.currentThread().threadId()).get();
        connect(kind);
        awaitIdle(thread);
    }

    private static void awaitIdle(long thread) throws Exception {
        Jmx.await("the loop takes no more CPU time", () -> {
            long beforeNs = ManagementFactory.getThreadMXBean().getThreadCpuTime(thread);
            Thread.sleep(50);
            return ManagementFactory.getThreadMXBean().getThreadCpuTime(thread) == beforeNs;
        });
    }

    @Test
    void epollsOwnOptionsStayOnTheSocket() throws Exception {
        start(Kind.EPOLL);
        bootstrap
                .option(EpollChannelOption.TCP_USER_TIMEOUT, 1234)
                .option(EpollChannelOption.TCP_KEEPIDLE, 77)
                .option(EpollChannelOption.TCP_NOTSENT_LOWAT, 4096L)
                .option(ChannelOption.TCP_FASTOPEN_CONNECT, true);
        EpollSocketChannel channel = (EpollSocketChannel) connect(Kind.EPOLL);

        assertThat(channel.config().getTcpUserTimeout()).isEqualTo(1234);
        assertThat(channel.config().getTcpKeepIdle()).isEqualTo(77);
        assertThat(channel.config().getTcpNotSentLowAt()).isEqualTo(4096);
        assertThat(channel.tcpInfo().state()).as("established").isEqualTo(1);
    }

    @Test
    void anOptionHoldsAfterTheMoveWheneverItWasSet() throws Exception {
        start(Kind.EPOLL);
        bootstrap.option(EpollChannelOption.TCP_USER_TIMEOUT, 0).option(EpollChannelOption.TCP_KEEPIDLE, 7200);
        EpollSocketChannel channel = (EpollSocketChannel)
                bootstrap.connect(listen(Kind.EPOLL.listener, ANY_PORT)).sync().channel();
        channel.config().setTcpKeepIntvl(44);
        Jmx.awaitShm(channel);

        assertThat(channel.config().getTcpUserTimeout()).isZero();
        assertThat(channel.config().getTcpKeepIdle()).isEqualTo(7200);
        assertThat(channel.config().getTcpKeepIntvl()).isEqualTo(44);
    }

    @Test
    void smallSocketBuffersHoldAWriterBack() throws Exception {
        start(Kind.EPOLL);
        bootstrap.option(ChannelOption.SO_SNDBUF, 16 << 10);
        server.childOption(ChannelOption.SO_RCVBUF, 16 << 10);
        Channel channel = connect(Kind.EPOLL);
        Channel child = accepted.take();
        child.pipeline().remove(Echo.class);
        group.submit(() -> child.config().setAutoRead(false)).sync();

        ChannelFuture written = channel.writeAndFlush(Unpooled.wrappedBuffer(new byte[1 << 20]));
        assertThat(written.await(300)).isFalse();
        child.config().setAutoRead(true);
        written.sync();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPausedNioChannelKeepsWhatAClosedPeerSent(boolean moved) throws Exception {
        start(Kind.NIO);
        server.childOption(ChannelOption.AUTO_READ, false);
        SocketAddress address = listen(Kind.NIO.listener, ANY_PORT);
        if (moved) {
            Channel channel = bootstrap.connect(address).sync().channel();
            Jmx.awaitShm(channel);
            channel.writeAndFlush(Unpooled.copiedBuffer("last words", UTF_8)).sync();
            channel.close().sync();
        } else {
            try (Socket socket = new Socket()) {
                socket.connect(address);
                socket.getOutputStream().write("last words".getBytes(UTF_8));
            }
        }
        Channel child = accepted.take();
        assertThat(child.closeFuture().await(300)).isFalse();
        awaitIdle(group.submit(() -> Thread.currentThread().threadId()).get());

        Recorder late = new Recorder();
        child.pipeline().addFirst(late);
        child.config().setAutoRead(true);
        child.closeFuture().sync();
        assertThat(late.text).isEqualTo("last words");
    }

    @Test
    void aWorkerGroupWithAWrappedHandlerIsConvertedToo() throws Exception {
        start(Kind.EPOLL);
        EventLoopGroup workers = new MultiThreadIoEventLoopGroup(1, loop -> {
            IoHandler epoll = EpollIoHandler.newFactory().newHandler(loop);
            return (IoHandler) Proxy.newProxyInstance(
                    getClass().getClassLoader(),
                    new Class<?>[] {IoHandler.class},
                    (_, method, arguments) -> method.invoke(epoll, arguments));
        });
        try {
            server = new ServerBootstrap().group(group, workers);
            connect(Kind.EPOLL);
            assertThat(accepted.take().eventLoop().parent()).isSameAs(workers);
        } finally {
            workers.shutdownGracefully(0, 0, TimeUnit.SECONDS).sync();
        }
    }

    @ParameterizedTest
    @EnumSource
    void theApplicationGetsItsListenersPortForUdp(Kind kind) throws Exception {
        start(kind);
        // From another address, so that the listener opens its UDP port.
        bootstrap.localAddress("127.0.0.2", 0);
        SocketAddress address = connect(kind).remoteAddress();
        String port = "%04X".formatted(((InetSocketAddress) address).getPort());
        assertThat(Files.readString(Path.of("/proc/net/udp")) + Files.readString(Path.of("/proc/net/udp6")))
                .contains("0100007F:" + port);

        Bootstrap udp = new Bootstrap().group(group).channel(kind.datagram).handler(new Echo());
        udp.bind(address).sync().channel().close().sync();
        new DatagramSocket(connectAgain(kind)).close();
    }

    private SocketAddress connectAgain(Kind kind) throws Exception {
        Recorder other = new Recorder();
        Channel channel = bootstrap
                .clone()
                .handler(other)
                .connect(listen(kind.listener, ANY_PORT))
                .sync()
                .channel();
        other.echo(channel, "again");
        return channel.remoteAddress();
    }

    @Test
    void aChildsDescriptorClosesWithIt() throws Exception {
        start(Kind.EPOLL);
        connect(Kind.EPOLL);
        EpollSocketChannel child = (EpollSocketChannel) accepted.take();
        child.close().sync();
        Jmx.await("the descriptor is closed", () -> !child.fd().isOpen());
    }

    @Test
    void aUnixSocketSplicesIntoAConvertedChannel(@TempDir Path directory) throws Exception {
        start(Kind.EPOLL);
        EpollSocketChannel tcp = (EpollSocketChannel) connect(Kind.EPOLL);
        accepted.take();
        SocketAddress address = listen(
                EpollServerDomainSocketChannel.class,
                new DomainSocketAddress(directory.resolve("s").toFile()));
        Channel unix = new Bootstrap()
                .group(group)
                .channel(EpollDomainSocketChannel.class)
                .handler(new Recorder())
                .connect(address)
                .sync()
                .channel();
        String words = "spliced".repeat(30_000);
        ChannelFuture spliced = ((EpollDomainSocketChannel) accepted.take()).spliceTo(tcp, words.length());
        client.echo(unix, words);
        spliced.sync();
    }

    @Test
    void theJdksOptionsReachAnNioChannel() throws Exception {
        start(Kind.NIO);
        ChannelOption<Integer> idle = NioChannelOption.of(jdk.net.ExtendedSocketOptions.TCP_KEEPIDLE);
        bootstrap.option(idle, 77);
        assertThat(connect(Kind.NIO).config().getOption(idle)).isEqualTo(77);
    }

    @ParameterizedTest
    @EnumSource
    void udpGoesOnBesideAConvertedChannel(Kind kind) throws Exception {
        start(kind);
        Callable<Channel> bind = () -> new Bootstrap()
                .group(group)
                .channel(kind.datagram)
                .handler(new SimpleChannelInboundHandler<DatagramPacket>() {
                    @Override
                    protected void channelRead0(ChannelHandlerContext ctx, DatagramPacket packet) {
                        ctx.writeAndFlush(new DatagramPacket(packet.content().retain(), packet.sender()));
                    }
                })
                .bind(ANY_PORT)
                .sync()
                .channel();
        Channel before = bind.call();
        connect(kind);
        if (group instanceof NioEventLoopGroup nio) {
            nio.rebuildSelectors();
        }
        try (DatagramSocket socket = new DatagramSocket(ANY_PORT)) {
            socket.setSoTimeout(60_000);
            for (Channel udp : List.of(before, bind.call(), before)) {
                java.net.DatagramPacket packet = new java.net.DatagramPacket(new byte[] {7}, 1, udp.localAddress());
                socket.send(packet);
                socket.receive(packet);
                assertThat(packet.getSocketAddress()).isEqualTo(udp.localAddress());
            }
        }
    }

    @Test
    void unixSocketsGoOnToo(@TempDir Path directory) throws Exception {
        start(Kind.EPOLL);
        connect(Kind.EPOLL);
        SocketAddress address = listen(
                EpollServerDomainSocketChannel.class,
                new DomainSocketAddress(directory.resolve("s").toFile()));
        Recorder unix = new Recorder();
        unix.echo(
                new Bootstrap()
                        .group(group)
                        .channel(EpollDomainSocketChannel.class)
                        .handler(unix)
                        .connect(address)
                        .sync()
                        .channel(),
                "unix");
    }

    @ParameterizedTest
    @EnumSource
    void anOrdinaryPeerIsServedInBothRoles(Kind kind) throws Exception {
        start(kind);
        try (ServerSocket server = new ServerSocket(0, 1, ANY_PORT.getAddress())) {
            Channel channel =
                    bootstrap.connect(server.getLocalSocketAddress()).sync().channel();
            try (Socket socket = server.accept()) {
                Jmx.awaitConnection(channel, info -> info.describeRefusals().contains("ordinary TCP program"));
                channel.writeAndFlush(Unpooled.copiedBuffer("only this", UTF_8))
                        .addListener(ChannelFutureListener.CLOSE);
                assertThat(socket.getInputStream().readAllBytes())
                        .asString(UTF_8)
                        .isEqualTo("only this");
            }
        }
        try (Socket socket = new Socket()) {
            socket.connect(listen(kind.listener, ANY_PORT));
            accepted.take().writeAndFlush(Unpooled.copiedBuffer("220", UTF_8)).addListener(ChannelFutureListener.CLOSE);
            assertThat(socket.getInputStream().readAllBytes()).asString(UTF_8).isEqualTo("220");
        }
    }

    @Test
    void spliceToCarriesTheBytes() throws Exception {
        start(Kind.EPOLL);
        Channel channel = connect(Kind.EPOLL);
        EpollSocketChannel child = (EpollSocketChannel) accepted.take();
        child.pipeline().remove(Echo.class);
        ChannelFuture spliced = child.spliceTo(child, 7);
        client.echo(channel, "spliced");
        spliced.sync();
    }

    @Test
    void aSubclassIsLeftAloneAndThatIsSaid() throws Exception {
        start(Kind.NIO);
        Channel channel = new Bootstrap()
                .group(group)
                .channelFactory(() -> new NioSocketChannel() {})
                .handler(client)
                .connect(listen(Kind.NIO.listener, ANY_PORT))
                .sync()
                .channel();
        client.echo(channel, "hello");
        assertThat(Jmx.agent().getNotices()).anyMatch(notice -> notice.contains("it is a subclass"));
    }

    @Test
    void jfrHasSwitchesAndFailures(@TempDir Path directory) throws Exception {
        start(Kind.EPOLL);
        try (Recording recording = new Recording()) {
            recording.start();
            Channel channel = connect(Kind.EPOLL);
            Channel child = accepted.take();
            child.config().setOption(ChannelOption.SO_LINGER, 0);
            child.close();
            channel.closeFuture().sync();
            recording.dump(directory.resolve("jfr"));
        }
        assertThat(RecordingFile.readAllEvents(directory.resolve("jfr")))
                .filteredOn(event -> event.hasField("lane"))
                .extracting(event -> event.getEventType().getName() + " " + event.getString("lane"))
                .contains("dev.nettyrdma.LaneSwitch SHM", "dev.nettyrdma.LaneFailure SHM");
    }

    @ChannelHandler.Sharable
    private final class Echo extends ChannelInboundHandlerAdapter {
        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            accepted.add(ctx.channel());
        }

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            ctx.writeAndFlush(message);
        }
    }

    private static final class Recorder extends SimpleChannelInboundHandler<ByteBuf> {
        final List<Object> events = new CopyOnWriteArrayList<>();
        private volatile String text = "";

        void echo(Channel channel, String words) throws Exception {
            text = "";
            channel.writeAndFlush(Unpooled.copiedBuffer(words, UTF_8));
            Jmx.await("the echo has come", () -> text.equals(words));
        }

        @Override
        protected void channelRead0(ChannelHandlerContext ctx, ByteBuf bytes) {
            text = text.concat(bytes.toString(UTF_8));
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            events.add(event);
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            events.add(cause);
        }
    }
}
