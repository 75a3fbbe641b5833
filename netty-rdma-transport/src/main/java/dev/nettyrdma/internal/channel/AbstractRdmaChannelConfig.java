package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.NativeSocket.Option;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelOption;
import io.netty.channel.DefaultChannelConfig;
import io.netty.channel.MessageSizeEstimator;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollMode;
import io.netty.channel.unix.UnixChannelOption;
import java.io.IOException;
import java.net.InetAddress;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What both channels' configurations share. Options are looked up in a table, and getters answer from memory, because
 * a connection may have let go of its socket while its channel is still being read.
 */
@SuppressWarnings("deprecation") // Netty's configuration interfaces still require their deprecated setters.
public abstract class AbstractRdmaChannelConfig<C extends ChannelConfig> extends DefaultChannelConfig {
    /** One socket option of a kind of configuration. */
    record Accessor<T>(Supplier<T> getter, Consumer<T> setter) {}

    interface SocketCall {
        void run(NativeSocket socket) throws IOException;
    }

    final Settings settings;
    private final NativeSocket socket;
    private final Map<ChannelOption<?>, Setting<?>> rdmaOptions;
    private volatile boolean reuseAddress;
    private volatile boolean reusePort;
    /** The values of options that go straight to the socket. */
    private final Map<Option, Integer> passedOn = new EnumMap<>(Option.class);

    private Set<InetAddress> signedPeers = Set.of();

    AbstractRdmaChannelConfig(
            Channel channel,
            NativeSocket socket,
            Settings settings,
            Map<ChannelOption<?>, Setting<?>> rdmaOptions,
            RecvByteBufAllocator allocator) {
        super(channel, allocator);
        this.socket = socket;
        this.settings = settings;
        this.rdmaOptions = rdmaOptions;
    }

    abstract C self();

    public final Settings settings() {
        return settings;
    }

    /** A setting that the transport reads has changed. */
    void settingChanged(Setting<?> setting) {}

    /** Returns the socket options. Built on demand, so that an idle channel does not carry the table. */
    Map<ChannelOption<?>, Accessor<?>> accessors() {
        Map<ChannelOption<?>, Accessor<?>> table = new LinkedHashMap<>();
        table.put(ChannelOption.SO_RCVBUF, new Accessor<>(this::getReceiveBufferSize, this::setReceiveBufferSize));
        table.put(ChannelOption.SO_REUSEADDR, new Accessor<>(this::isReuseAddress, this::setReuseAddress));
        table.put(UnixChannelOption.SO_REUSEPORT, new Accessor<>(() -> reusePort, this::setReusePort));
        table.put(EpollChannelOption.IP_FREEBIND, flag(Option.IP_FREEBIND));
        table.put(EpollChannelOption.IP_TRANSPARENT, flag(Option.IP_TRANSPARENT));
        // As on epoll, the keys cannot be read back, and both trigger modes mean the same.
        table.put(EpollChannelOption.TCP_MD5SIG, new Accessor<>(Map::of, this::setSignatureKeys));
        table.put(EpollChannelOption.EPOLL_MODE, new Accessor<>(() -> EpollMode.LEVEL_TRIGGERED, _ -> {}));
        return table;
    }

    final Accessor<Integer> number(Option option) {
        return new Accessor<>(() -> getPassedOn(option), value -> passOn(option, value));
    }

    final Accessor<Boolean> flag(Option option) {
        return new Accessor<>(() -> getPassedOn(option) != 0, on -> passOn(option, on ? 1 : 0));
    }

    final synchronized int getPassedOn(Option option) {
        return passedOn.getOrDefault(option, 0);
    }

    final synchronized void passOn(Option option, int value) {
        setOnSocket(option, value);
        passedOn.put(option, value);
    }

    private synchronized void setSignatureKeys(Map<InetAddress, byte[]> keys) {
        onSocket(open -> open.setSignatureKeys(signedPeers, keys));
        signedPeers = Set.copyOf(keys.keySet());
    }

    final void setOnSocket(Option option, int value) {
        onSocket(open -> open.set(option, value));
    }

    final void onSocket(SocketCall call) {
        try {
            if (socket.isOpen()) {
                call.run(socket);
            }
        } catch (IOException e) {
            throw new ChannelException(e);
        }
    }

    @Override
    public Map<ChannelOption<?>, Object> getOptions() {
        ChannelOption<?>[] socketOptions = accessors().keySet().toArray(new ChannelOption<?>[0]);
        return getOptions(
                getOptions(super.getOptions(), socketOptions),
                rdmaOptions.keySet().toArray(new ChannelOption<?>[0]));
    }

    @Override
    public <T> @Nullable T getOption(ChannelOption<T> option) {
        Setting<T> setting = settingOf(option);
        T value = setting != null ? settings.get(setting) : super.getOption(option);
        Accessor<T> accessor = value == null ? accessor(option) : null;
        return accessor != null ? accessor.getter.get() : value;
    }

    @Override
    public <T> boolean setOption(ChannelOption<T> option, T value) {
        validate(option, value);
        Setting<T> setting = settingOf(option);
        if (setting != null) {
            set(setting, value);
            return true;
        }
        if (super.setOption(option, value)) {
            return true;
        }
        Accessor<T> accessor = accessor(option);
        if (accessor != null) {
            accessor.setter.accept(value);
        }
        return accessor != null;
    }

    @SuppressWarnings("unchecked") // The map pairs each option with a setting of its type.
    private <T> @Nullable Setting<T> settingOf(ChannelOption<T> option) {
        return (Setting<T>) rdmaOptions.get(option);
    }

    @SuppressWarnings("unchecked") // The table pairs each option with accessors of its type.
    private <T> @Nullable Accessor<T> accessor(ChannelOption<T> option) {
        return (Accessor<T>) accessors().get(option);
    }

    final <T> void set(Setting<T> setting, T value) {
        settings.set(setting, value);
        settingChanged(setting);
    }

    public int getReceiveBufferSize() {
        return settings.get(ConnectionSettings.WINDOW);
    }

    /** Like the kernel, it takes the nearest size that it can. */
    public C setReceiveBufferSize(int bytes) {
        setOnSocket(Option.SO_RCVBUF, bytes);
        set(
                ConnectionSettings.WINDOW,
                Math.clamp(bytes, ConnectionSettings.MIN_WINDOW_BYTES, ConnectionSettings.MAX_WINDOW_BYTES));
        return self();
    }

    public boolean isReuseAddress() {
        return reuseAddress;
    }

    public C setReuseAddress(boolean reuse) {
        setOnSocket(Option.SO_REUSEADDR, reuse ? 1 : 0);
        reuseAddress = reuse;
        return self();
    }

    private void setReusePort(boolean reuse) {
        setOnSocket(Option.SO_REUSEPORT, reuse ? 1 : 0);
        reusePort = reuse;
    }

    public C setPerformancePreferences(int connectionTime, int latency, int bandwidth) {
        return self();
    }

    @Override
    public C setConnectTimeoutMillis(int millis) {
        super.setConnectTimeoutMillis(millis);
        return self();
    }

    @Override
    public C setMaxMessagesPerRead(int messages) {
        super.setMaxMessagesPerRead(messages);
        return self();
    }

    @Override
    public C setWriteSpinCount(int count) {
        super.setWriteSpinCount(count);
        return self();
    }

    @Override
    public C setAllocator(ByteBufAllocator allocator) {
        super.setAllocator(allocator);
        return self();
    }

    @Override
    public C setRecvByteBufAllocator(RecvByteBufAllocator allocator) {
        super.setRecvByteBufAllocator(allocator);
        return self();
    }

    @Override
    public C setAutoRead(boolean autoRead) {
        super.setAutoRead(autoRead);
        return self();
    }

    @Override
    public C setAutoClose(boolean autoClose) {
        super.setAutoClose(autoClose);
        return self();
    }

    @Override
    public C setWriteBufferHighWaterMark(int bytes) {
        super.setWriteBufferHighWaterMark(bytes);
        return self();
    }

    @Override
    public C setWriteBufferLowWaterMark(int bytes) {
        super.setWriteBufferLowWaterMark(bytes);
        return self();
    }

    @Override
    public C setWriteBufferWaterMark(WriteBufferWaterMark marks) {
        super.setWriteBufferWaterMark(marks);
        return self();
    }

    @Override
    public C setMessageSizeEstimator(MessageSizeEstimator estimator) {
        super.setMessageSizeEstimator(estimator);
        return self();
    }
}
