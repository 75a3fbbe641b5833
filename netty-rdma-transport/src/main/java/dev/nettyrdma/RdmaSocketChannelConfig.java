package dev.nettyrdma;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.socket.SocketChannelConfig;
import io.netty.channel.unix.Socket;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

@SuppressWarnings("deprecation") // The inherited setters.
final class RdmaSocketChannelConfig extends AbstractRdmaChannelConfig<SocketChannelConfig>
        implements SocketChannelConfig {
    // Linux's numbers, the same on x86-64 and arm64.
    private static final int IPPROTO_TCP = 6;
    private static final Map<ChannelOption<Integer>, Integer> TCP_OPTION_NUMBERS = Map.of(
            EpollChannelOption.TCP_KEEPIDLE, 4,
            EpollChannelOption.TCP_KEEPINTVL, 5,
            EpollChannelOption.TCP_KEEPCNT, 6,
            EpollChannelOption.TCP_USER_TIMEOUT, 18);

    private final AbstractRdmaStreamChannel owner;
    /** What the user has set, by option number. */
    private volatile Map<Integer, Integer> tcpOptions = Map.of();

    private volatile boolean plain;
    private volatile boolean allowHalfClosure;
    private volatile boolean tcpNoDelay = true;
    private volatile boolean keepAlive;
    private volatile int lingerSeconds = -1;

    RdmaSocketChannelConfig(AbstractRdmaStreamChannel channel, Socket socket, Settings settings) {
        super(channel, socket, settings, new AdaptiveRecvByteBufAllocator());
        owner = channel;
    }

    void onConnected(boolean isPlain) {
        plain = isPlain;
        if (isPlain) {
            // A socket that carries frames always has both options on, so only a plain one follows the user.
            setTcpNoDelay(tcpNoDelay);
            setKeepAlive(keepAlive);
        } else {
            // The user's values win over those that the peer timeout has just set.
            tcpOptions.forEach(this::setTcpOption);
        }
    }

    long lingerNs() {
        int seconds = lingerSeconds;
        return seconds >= 0 ? TimeUnit.SECONDS.toNanos(seconds) : settings.nanos(ConnectionSettings.LINGER);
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
        TCP_OPTION_NUMBERS.forEach((option, number) -> table.put(
                option, new Accessor<Integer>(() -> getTcpOption(number), value -> setTcpOption(number, value))));
        return table;
    }

    private int getTcpOption(int number) {
        int[] value = {tcpOptions.getOrDefault(number, 0)};
        onSocket(socket -> value[0] = socket.getIntOpt(IPPROTO_TCP, number));
        return value[0];
    }

    private synchronized void setTcpOption(int number, int value) {
        onSocket(socket -> socket.setIntOpt(IPPROTO_TCP, number, value));
        Map<Integer, Integer> changed = new HashMap<>(tcpOptions);
        changed.put(number, value);
        tcpOptions = changed;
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

    /** It is read at the close. On the socket, it would make a close block the event loop. */
    @Override
    public SocketChannelConfig setSoLinger(int seconds) {
        lingerSeconds = Math.max(seconds, -1);
        return this;
    }

    @Override
    public int getSendBufferSize() {
        return settings.get(ConnectionSettings.SEND_BUFFER);
    }

    @Override
    public SocketChannelConfig setSendBufferSize(int bytes) {
        onSocket(socket -> socket.setSendBufferSize(bytes));
        set(
                ConnectionSettings.SEND_BUFFER,
                Math.clamp(bytes, 2 * ConnectionSettings.ACK_EVERY_BYTES, ConnectionSettings.MAX_WINDOW_BYTES));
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
