package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.ServerChannelRecvByteBufAllocator;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.socket.ServerSocketChannelConfig;
import io.netty.util.NetUtil;
import java.util.Map;

/** The options of a listener. Its settings also hold for the connections that it accepts. */
@SuppressWarnings("deprecation") // The inherited setters.
public final class RdmaServerSocketChannelConfig extends AbstractRdmaChannelConfig<ServerSocketChannelConfig>
        implements ServerSocketChannelConfig {
    private final Runnable onAutoReadCleared;
    private volatile int backlog = NetUtil.SOMAXCONN;

    public RdmaServerSocketChannelConfig(
            Channel channel,
            NativeSocket socket,
            Map<ChannelOption<?>, Setting<?>> rdmaOptions,
            Runnable onAutoReadCleared) {
        super(channel, socket, new Settings(), rdmaOptions, new ServerChannelRecvByteBufAllocator());
        this.onAutoReadCleared = onAutoReadCleared;
        // As with Netty's own transports, so that a restarted server can bind at once.
        setReuseAddress(true);
    }

    @Override
    ServerSocketChannelConfig self() {
        return this;
    }

    @Override
    Map<ChannelOption<?>, Accessor<?>> accessors() {
        Map<ChannelOption<?>, Accessor<?>> table = super.accessors();
        table.put(ChannelOption.SO_BACKLOG, new Accessor<>(this::getBacklog, this::setBacklog));
        table.put(ChannelOption.TCP_FASTOPEN, number(NativeSocket.Option.TCP_FASTOPEN));
        table.put(EpollChannelOption.TCP_DEFER_ACCEPT, number(NativeSocket.Option.TCP_DEFER_ACCEPT));
        return table;
    }

    @Override
    protected void autoReadCleared() {
        onAutoReadCleared.run();
    }

    @Override
    public int getBacklog() {
        return backlog;
    }

    @Override
    public ServerSocketChannelConfig setBacklog(int connections) {
        if (connections < 0) {
            throw new IllegalArgumentException("backlog: " + connections + " (expected: >= 0)");
        }
        backlog = connections;
        return this;
    }
}
