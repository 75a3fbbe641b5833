package dev.nettyrdma.agent.channel;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.agent.rewrite.Forwarding;
import io.netty.channel.AbstractChannel;
import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelInboundHandler;
import io.netty.channel.DefaultChannelPipeline;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

/**
 * Joins one of Netty's channels to a delegate. The facade forwards its state and its options, and the delegate fires
 * its events into the facade's pipeline, so handlers only ever see the facade.
 *
 * <p>The constructor finds all that it needs, and changes nothing. So a Netty that differs is left as it was.
 */
final class Facade {
    private static final Field UNSAFE = field(AbstractChannel.class, "unsafe");
    private static final Field PIPELINE = field(AbstractChannel.class, "pipeline");
    private static final Field CLOSE_FUTURE = field(AbstractChannel.class, "closeFuture");
    private static final Field HEAD = field(DefaultChannelPipeline.class, "head");
    private static final Field HEAD_UNSAFE = field(HEAD.getType(), "unsafe");
    private static final Field HEAD_DELEGATE = field(HEAD.getType(), Forwarding.FIELD);

    /** A class's fields for a delegate, its own first. */
    private static final ClassValue<List<Field>> DELEGATES = new ClassValue<>() {
        @Override
        protected List<Field> computeValue(Class<?> type) {
            List<Field> fields = new ArrayList<>();
            for (Class<?> base = type; base != null; base = base.getSuperclass()) {
                if (Forwarding.of(base.getName()) != null) {
                    fields.add(field(base, Forwarding.FIELD));
                }
            }
            return fields;
        }
    };

    private final Channel facade;
    private final ChannelConfig config;
    private final List<Field> channelFields;
    private final List<Field> configFields;

    Facade(Channel facade) {
        this.facade = facade;
        config = facade.config();
        channelFields = DELEGATES.get(facade.getClass());
        configFields = DELEGATES.get(config.getClass());
    }

    /** Nothing may have used the delegate's pipeline, and neither channel may be registered. */
    void attach(Channel delegate, Transport transport, NettyConverter converter) throws IllegalAccessException {
        delegate.config()
                .setConnectTimeoutMillis(config.getConnectTimeoutMillis())
                .setWriteSpinCount(config.getWriteSpinCount())
                .setAllocator(config.getAllocator())
                .setRecvByteBufAllocator(config.getRecvByteBufAllocator())
                .setAutoRead(config.isAutoRead())
                .setAutoClose(config.isAutoClose())
                .setWriteBufferWaterMark(config.getWriteBufferWaterMark())
                .setMessageSizeEstimator(config.getMessageSizeEstimator());
        ChannelInboundHandler head = delegate instanceof RdmaSocketChannel connection
                ? new ConnectionHead(facade, connection, converter.monitor)
                : new ListenerHead(transport, converter);
        FacadeUnsafe unsafe = new FacadeUnsafe(facade, delegate, head, converter);

        PIPELINE.set(delegate, facade.pipeline());
        CLOSE_FUTURE.set(delegate, facade.closeFuture());
        UNSAFE.set(facade, unsafe);
        Object headContext = HEAD.get(facade.pipeline());
        HEAD_UNSAFE.set(headContext, unsafe);
        HEAD_DELEGATE.set(headContext, head);
        for (Field field : channelFields) {
            field.set(facade, delegate);
        }
        for (Field field : configFields) {
            field.set(config, delegate.config());
        }
    }

    /** Sends the configuration's {@code getOption} and {@code setOption} to {@code options}. */
    void forwardOptions(NioOptions options) throws IllegalAccessException {
        configFields.getFirst().set(config, options);
    }

    static Field field(Class<?> type, String name) {
        try {
            Field field = type.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (NoSuchFieldException e) {
            String why = name.equals(Forwarding.FIELD) ? " was loaded before the agent" : " has no field " + name;
            throw new LinkageError(type.getName() + why, e);
        }
    }
}
