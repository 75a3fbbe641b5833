package dev.nettyrdma.agent.channel;

import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelOption;
import io.netty.channel.DefaultChannelConfig;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.socket.nio.NioChannelOption;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Gives a delegate the options of an NIO facade, among them the JDK's, which a {@link NioChannelOption} wraps. */
final class NioOptions extends DefaultChannelConfig {
    private static final Map<String, ChannelOption<?>> BY_JDK_NAME = Map.ofEntries(
            Map.entry("SO_SNDBUF", ChannelOption.SO_SNDBUF),
            Map.entry("SO_RCVBUF", ChannelOption.SO_RCVBUF),
            Map.entry("SO_KEEPALIVE", ChannelOption.SO_KEEPALIVE),
            Map.entry("SO_REUSEADDR", ChannelOption.SO_REUSEADDR),
            Map.entry("SO_LINGER", ChannelOption.SO_LINGER),
            Map.entry("IP_TOS", ChannelOption.IP_TOS),
            Map.entry("TCP_NODELAY", ChannelOption.TCP_NODELAY),
            Map.entry("SO_REUSEPORT", EpollChannelOption.SO_REUSEPORT),
            Map.entry("TCP_QUICKACK", EpollChannelOption.TCP_QUICKACK),
            Map.entry("TCP_KEEPIDLE", EpollChannelOption.TCP_KEEPIDLE),
            Map.entry("TCP_KEEPINTERVAL", EpollChannelOption.TCP_KEEPINTVL),
            Map.entry("TCP_KEEPCOUNT", EpollChannelOption.TCP_KEEPCNT));

    private final ChannelConfig delegate;

    NioOptions(Channel delegate) {
        super(delegate);
        this.delegate = delegate.config();
    }

    /** Returns false for an option that the delegate lacks. */
    @SuppressWarnings("unchecked") // The table pairs options of one type.
    boolean set(String jdkName, Object value) {
        ChannelOption<Object> option = (ChannelOption<Object>) BY_JDK_NAME.get(jdkName);
        return option != null && delegate.setOption(option, value);
    }

    @Override
    public <T> boolean setOption(ChannelOption<T> option, T value) {
        return delegate.setOption(translate(option), value);
    }

    @Override
    public <T> @Nullable T getOption(ChannelOption<T> option) {
        return delegate.getOption(translate(option));
    }

    @Override
    public Map<ChannelOption<?>, Object> getOptions() {
        return delegate.getOptions();
    }

    @SuppressWarnings("unchecked") // The table pairs options of one type.
    private static <T> ChannelOption<T> translate(ChannelOption<T> option) {
        return option instanceof NioChannelOption
                ? (ChannelOption<T>) BY_JDK_NAME.getOrDefault(option.name(), option)
                : option;
    }
}
