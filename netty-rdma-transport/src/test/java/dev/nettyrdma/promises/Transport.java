package dev.nettyrdma.promises;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.List;

/** One of our lanes, or Netty's epoll transport. A test that passes on epoll asks only for what a socket does. */
enum Transport {
    EPOLL,
    PLAIN,
    /** From PLAIN to SHM, about 3 ms into each connection. */
    AUTO,
    TCP,
    SHM,
    RC,
    SRD;

    /** Whether the payload is alone on the socket, so that the kernel does all the delivering. */
    boolean isBare() {
        return this == EPOLL || this == PLAIN;
    }

    /** Returns the setting that lets a connection use TCP when it cannot have this lane. */
    String orTcp() {
        return this == AUTO
                ? "lanes=shm,tcp"
                : isBare() || this == TCP
                        ? "lanes=tcp"
                        : "lanes=" + Lane.valueOf(name()).label() + ",tcp";
    }

    /** One loop on a daemon thread. Settings are {@code name=value}; time limits are long unless they say otherwise. */
    EventLoopGroup newLoop(String... settings) {
        IoHandlerFactory factory =
                this == EPOLL ? EpollIoHandler.newFactory() : RdmaIoHandler.newFactory(config(settings));
        return new MultiThreadIoEventLoopGroup(1, new DefaultThreadFactory(name(), true), factory);
    }

    ServerBootstrap server(EventLoopGroup loop) {
        return new ServerBootstrap()
                .group(loop)
                .channel(this == EPOLL ? EpollServerSocketChannel.class : RdmaServerSocketChannel.class);
    }

    Bootstrap client(EventLoopGroup loop) {
        return new Bootstrap().group(loop).channel(this == EPOLL ? EpollSocketChannel.class : RdmaSocketChannel.class);
    }

    static Transport of(Channel channel) {
        return channel instanceof RdmaSocketChannel ours ? valueOf(ours.lane().name()) : EPOLL;
    }

    void assertCarries(Channel channel) {
        assertThat(of(channel)).isIn(this == AUTO ? List.of(PLAIN, SHM) : List.of(this));
    }

    private RdmaIoHandlerConfig config(String... settings) {
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig();
        for (String name : List.of("handshakeTimeout", "activationTimeout", "plainGrace", "linger")) {
            config.set(name, Await.LIMIT_SECONDS + "s");
        }
        if (this == PLAIN) {
            config.set("peers", "none").set("plainGrace", "1ms");
        } else if (this == AUTO) {
            config.set("peers", "auto");
        } else {
            config.set("lanes", Lane.valueOf(name()).label());
        }
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            config.set(parts[0], parts[1]);
        }
        return config;
    }
}
