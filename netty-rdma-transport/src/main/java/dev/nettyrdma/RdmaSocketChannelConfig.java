package dev.nettyrdma;

import dev.nettyrdma.endpoint.spi.EndpointSettings;
import dev.nettyrdma.lane.nic.NicSettings;
import dev.nettyrdma.settings.Settings;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.ChannelOption;
import io.netty.channel.socket.SocketChannelConfig;
import io.netty.channel.unix.Socket;
import java.util.Map;
import java.util.concurrent.TimeUnit;

@SuppressWarnings("deprecation") // The inherited setters.
final class RdmaSocketChannelConfig extends AbstractRdmaChannelConfig<SocketChannelConfig>
        implements SocketChannelConfig {
    private final AbstractRdmaStreamChannel owner;
    private volatile boolean plain;
    private volatile boolean allowHalfClosure;
    private volatile boolean tcpNoDelay = true;
    private volatile boolean keepAlive;
    private volatile int lingerSeconds = -1;

    RdmaSocketChannelConfig(AbstractRdmaStreamChannel channel, Socket socket, Settings settings) {
        super(channel, socket, settings, new AdaptiveRecvByteBufAllocator());
        owner = channel;
    }

    /** A socket that carries frames always has both options on, so only a plain one follows the user. */
    void onPlain() {
        plain = true;
        setTcpNoDelay(tcpNoDelay);
        setKeepAlive(keepAlive);
    }

    long lingerNs() {
        int seconds = lingerSeconds;
        return seconds >= 0 ? TimeUnit.SECONDS.toNanos(seconds) : settings.nanos(EndpointSettings.LINGER);
    }

    @Override
    SocketChannelConfig self() {
        return this;
    }

    @Override
    void settingsChanged() {
        owner.settingsChanged();
    }

    @Override
    protected void autoReadCleared() {
        owner.autoReadCleared();
    }

    @Override
    Map<ChannelOption<?>, Accessor<?>> accessors() {
        Map<ChannelOption<?>, Accessor<?>> table = super.accessors();
        table.put(ChannelOption.SO_SNDBUF, new Accessor<>(this::getSendBufferSize, this::setSendBufferSize));
        table.put(ChannelOption.TCP_NODELAY, new Accessor<>(this::isTcpNoDelay, this::setTcpNoDelay));
        table.put(ChannelOption.SO_KEEPALIVE, new Accessor<>(this::isKeepAlive, this::setKeepAlive));
        table.put(ChannelOption.SO_LINGER, new Accessor<>(this::getSoLinger, this::setSoLinger));
        table.put(ChannelOption.IP_TOS, new Accessor<>(this::getTrafficClass, this::setTrafficClass));
        table.put(
                ChannelOption.ALLOW_HALF_CLOSURE, new Accessor<>(this::isAllowHalfClosure, this::setAllowHalfClosure));
        return table;
    }

    @Override
    public boolean isTcpNoDelay() {
        return tcpNoDelay;
    }

    @Override
    public SocketChannelConfig setTcpNoDelay(boolean noDelay) {
        tcpNoDelay = noDelay;
        if (plain) {
            onSocket(socket -> socket.setTcpNoDelay(noDelay));
        }
        return this;
    }

    @Override
    public boolean isKeepAlive() {
        return keepAlive;
    }

    @Override
    public SocketChannelConfig setKeepAlive(boolean on) {
        keepAlive = on;
        if (plain) {
            onSocket(socket -> socket.setKeepAlive(on));
        }
        return this;
    }

    @Override
    public int getSoLinger() {
        return lingerSeconds;
    }

    /** It never reaches the socket, where it would make a close block the event loop. */
    @Override
    public SocketChannelConfig setSoLinger(int seconds) {
        lingerSeconds = Math.max(seconds, -1);
        return this;
    }

    @Override
    public int getSendBufferSize() {
        return settings.get(EndpointSettings.SEND_BUFFER);
    }

    @Override
    public SocketChannelConfig setSendBufferSize(int bytes) {
        onSocket(socket -> socket.setSendBufferSize(bytes));
        set(
                EndpointSettings.SEND_BUFFER,
                Math.clamp(bytes, 2 * EndpointSettings.ACK_EVERY_BYTES, EndpointSettings.MAX_WINDOW_BYTES));
        return this;
    }

    @Override
    public int getTrafficClass() {
        return settings.get(NicSettings.TRAFFIC_CLASS);
    }

    @Override
    public SocketChannelConfig setTrafficClass(int trafficClass) {
        set(NicSettings.TRAFFIC_CLASS, trafficClass);
        onSocket(socket -> socket.setTrafficClass(trafficClass));
        return this;
    }

    @Override
    public boolean isAllowHalfClosure() {
        return allowHalfClosure;
    }

    @Override
    public SocketChannelConfig setAllowHalfClosure(boolean allow) {
        allowHalfClosure = allow;
        return this;
    }
}
