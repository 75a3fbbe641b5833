package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.tcp.Peers;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.NativeSocket.Option;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.socket.SocketChannelConfig;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The options of a connection. Those of TCP are remembered, because which of them apply depends on the lane. */
@SuppressWarnings("deprecation") // The inherited setters.
public final class RdmaSocketChannelConfig extends AbstractRdmaChannelConfig<SocketChannelConfig>
        implements SocketChannelConfig {
    private static final Map<ChannelOption<Integer>, Option> TCP_NUMBERS = Map.of(
            EpollChannelOption.TCP_KEEPIDLE, Option.TCP_KEEPIDLE,
            EpollChannelOption.TCP_KEEPINTVL, Option.TCP_KEEPINTVL,
            EpollChannelOption.TCP_KEEPCNT, Option.TCP_KEEPCNT,
            EpollChannelOption.TCP_USER_TIMEOUT, Option.TCP_USER_TIMEOUT);
    private static final Map<ChannelOption<Boolean>, Option> TCP_FLAGS = Map.of(
            ChannelOption.TCP_NODELAY, Option.TCP_NODELAY,
            ChannelOption.SO_KEEPALIVE, Option.SO_KEEPALIVE,
            EpollChannelOption.TCP_CORK, Option.TCP_CORK,
            EpollChannelOption.TCP_QUICKACK, Option.TCP_QUICKACK);

    private final Runnable onSettingChanged;
    private final Runnable onAutoReadCleared;
    /** What the user has set. */
    private final Map<Option, Integer> tcpOptions = new EnumMap<>(Map.of(Option.TCP_NODELAY, 1));
    /** Null until the socket is connected. */
    private @Nullable Boolean plain;

    private volatile boolean allowHalfClosure;
    private volatile boolean fastOpen;
    private volatile int lingerSeconds = -1;

    public RdmaSocketChannelConfig(
            Channel channel,
            NativeSocket socket,
            Settings settings,
            Map<ChannelOption<?>, Setting<?>> rdmaOptions,
            Runnable onSettingChanged,
            Runnable onAutoReadCleared) {
        super(channel, socket, settings, rdmaOptions, new AdaptiveRecvByteBufAllocator());
        this.onSettingChanged = onSettingChanged;
        this.onAutoReadCleared = onAutoReadCleared;
    }

    /** Applies the options to a connected socket. Call it again when the channel has its loop's settings. */
    public synchronized void apply(boolean isPlain) {
        if (!isPlain && Boolean.TRUE.equals(plain)) {
            setOnSocket(Option.TCP_CORK, 0);
        }
        plain = isPlain;
        // The process-wide default is for our own protocol. A bare socket gets a timeout only if its channel asks.
        if (!isPlain || settings.hasOwn(SocketSettings.PEER_TIMEOUT)) {
            onSocket(socket -> SocketSettings.applyPeerTimeout(socket, settings));
        }
        tcpOptions.forEach(this::applyTcpOption);
    }

    /** The flags would delay frames or turn the peer timeout off, so only a bare socket follows them. */
    private void applyTcpOption(Option option, int value) {
        if (Boolean.TRUE.equals(plain) || !TCP_FLAGS.containsValue(option)) {
            setOnSocket(option, value);
        }
    }

    @Override
    SocketChannelConfig self() {
        return this;
    }

    @Override
    void settingChanged(Setting<?> setting) {
        Channel listener = channel.parent();
        if (setting == SocketSettings.PEERS
                && listener != null
                && listener.config() instanceof RdmaServerSocketChannelConfig parent
                && Peers.isAuto(settings.get(SocketSettings.PEERS))
                && !Peers.isAuto(parent.settings.get(SocketSettings.PEERS))) {
            RdmaRuntime.get()
                    .warnOnce("Ignoring PEERS=auto on an accepted channel: set it with option(), not childOption()");
        }
        if (setting == SocketSettings.PEER_TIMEOUT) {
            synchronized (this) {
                if (plain != null) {
                    apply(plain);
                }
            }
        }
        onSettingChanged.run();
    }

    @Override
    protected void autoReadCleared() {
        onAutoReadCleared.run();
    }

    @Override
    Map<ChannelOption<?>, Accessor<?>> accessors() {
        Map<ChannelOption<?>, Accessor<?>> table = super.accessors();
        table.put(ChannelOption.SO_SNDBUF, new Accessor<>(this::getSendBufferSize, this::setSendBufferSize));
        table.put(ChannelOption.SO_LINGER, new Accessor<>(this::getSoLinger, this::setSoLinger));
        table.put(ChannelOption.IP_TOS, new Accessor<>(this::getTrafficClass, this::setTrafficClass));
        table.put(
                ChannelOption.ALLOW_HALF_CLOSURE, new Accessor<>(this::isAllowHalfClosure, this::setAllowHalfClosure));
        table.put(EpollChannelOption.SO_BUSY_POLL, number(Option.SO_BUSY_POLL));
        table.put(EpollChannelOption.IP_BIND_ADDRESS_NO_PORT, flag(Option.IP_BIND_ADDRESS_NO_PORT));
        table.put(EpollChannelOption.TCP_NOTSENT_LOWAT, new Accessor<>(this::getNotSentLowAt, this::setNotSentLowAt));
        table.put(ChannelOption.TCP_FASTOPEN_CONNECT, new Accessor<>(this::isFastOpen, on -> fastOpen = on));
        TCP_NUMBERS.forEach((key, option) ->
                table.put(key, new Accessor<Integer>(() -> getNumber(option), value -> setTcpOption(option, value))));
        TCP_FLAGS.forEach((key, option) ->
                table.put(key, new Accessor<Boolean>(() -> getFlag(option), on -> setTcpOption(option, on ? 1 : 0))));
        return table;
    }

    public boolean isFastOpen() {
        return fastOpen;
    }

    private long getNotSentLowAt() {
        return Integer.toUnsignedLong(getPassedOn(Option.TCP_NOTSENT_LOWAT));
    }

    private void setNotSentLowAt(long bytes) {
        if (bytes >>> Integer.SIZE != 0) {
            throw new IllegalArgumentException(
                    "TCP_NOTSENT_LOWAT: " + bytes + " (expected: an unsigned 32-bit number)");
        }
        passOn(Option.TCP_NOTSENT_LOWAT, (int) bytes);
    }

    private synchronized int getNumber(Option option) {
        int[] value = {tcpOptions.getOrDefault(option, 0)};
        onSocket(socket -> value[0] = socket.get(option));
        return value[0];
    }

    private synchronized boolean getFlag(Option option) {
        return tcpOptions.getOrDefault(option, 0) != 0;
    }

    private synchronized SocketChannelConfig setTcpOption(Option option, int value) {
        applyTcpOption(option, value);
        tcpOptions.put(option, value);
        return this;
    }

    @Override
    public boolean isTcpNoDelay() {
        return getFlag(Option.TCP_NODELAY);
    }

    @Override
    public SocketChannelConfig setTcpNoDelay(boolean noDelay) {
        return setTcpOption(Option.TCP_NODELAY, noDelay ? 1 : 0);
    }

    @Override
    public boolean isKeepAlive() {
        return getFlag(Option.SO_KEEPALIVE);
    }

    @Override
    public SocketChannelConfig setKeepAlive(boolean on) {
        return setTcpOption(Option.SO_KEEPALIVE, on ? 1 : 0);
    }

    @Override
    public int getSoLinger() {
        return lingerSeconds;
    }

    /** The value is not set on the socket, where it would make {@code close} block the event loop. */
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
        setOnSocket(Option.SO_SNDBUF, bytes);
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
