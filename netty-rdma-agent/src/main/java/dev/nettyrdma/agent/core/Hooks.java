package dev.nettyrdma.agent.core;

import dev.nettyrdma.agent.monitor.Monitor;
import dev.nettyrdma.agent.rewrite.Hook;
import dev.nettyrdma.agent.rewrite.NettyPackage;
import dev.nettyrdma.internal.netty.FileTarget;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.jar.JarFile;

/** Takes the calls of Netty's changed classes to the {@link Converter} for their Netty, if they are to be converted. */
final class Hooks implements BiFunction<String, Object[], Object> {
    private static final String EPOLL_HANDLER = "channel.epoll.EpollIoHandler";
    private static final String NIO_HANDLER = "channel.nio.NioIoHandler";
    private static final List<String> EPOLL_TYPES = List.of(
            EPOLL_HANDLER,
            "channel.epoll.EpollEventLoop",
            "channel.epoll.EpollSocketChannel",
            "channel.epoll.EpollServerSocketChannel");
    private static final List<String> NIO_TYPES = List.of(
            NIO_HANDLER,
            "channel.nio.NioEventLoop",
            "channel.socket.nio.NioSocketChannel",
            "channel.socket.nio.NioServerSocketChannel");

    private final AgentSettings settings;
    private final Monitor monitor;
    private final Instrumentation instrumentation;
    private final JarFile jar;

    /** A ClassValue lives in its class, so it keeps no undeployed application in memory. */
    private final ClassValue<Optional<Converter>> byType = new ClassValue<>() {
        @Override
        protected Optional<Converter> computeValue(Class<?> type) {
            return find(type);
        }
    };

    private final ClassValue<Converter> byHandler = new ClassValue<>() {
        @Override
        protected Converter computeValue(Class<?> handlerType) {
            return load(handlerType);
        }
    };

    Hooks(AgentSettings settings, Monitor monitor, Instrumentation instrumentation, JarFile jar) {
        this.settings = settings;
        this.monitor = monitor;
        this.instrumentation = instrumentation;
        this.jar = jar;
    }

    @Override
    public Object apply(String name, Object[] values) {
        Converter converter = byType.get(values[0].getClass()).orElse(null);
        return switch (Hook.valueOf(name)) {
            case NEW_HANDLER -> converter == null ? values[0] : converter.wrap(values[0], values[1]);
            case REGISTER -> converter != null && converter.register(values[0], values[1], values[2]);
            case CHANNELS -> converter == null ? values[1] : converter.channels((Iterator<?>) values[1], values[0]);
            case TRANSFER ->
                transfer((FileChannel) values[0], (long) values[1], (long) values[2], (WritableByteChannel) values[3]);
            case SPLICE -> {
                Object promise = values[values.length - 1];
                int offset = values.length == 5 ? (int) values[2] : 0;
                if (converter != null) {
                    converter.splice(values[0], values[1], offset, (int) values[values.length - 2], promise);
                }
                yield promise;
            }
        };
    }

    private static long transfer(FileChannel file, long position, long count, WritableByteChannel target) {
        try {
            return target instanceof FileTarget ours
                    ? ours.transferFrom(file, position, count)
                    : file.transferTo(position, count, target);
        } catch (IOException e) {
            throw Hooks.<RuntimeException>unchecked(e);
        }
    }

    /** The changed method declares the exception, but {@link BiFunction} does not. */
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <T extends Throwable> T unchecked(Throwable failure) throws T {
        throw (T) failure;
    }

    private Optional<Converter> find(Class<?> type) {
        try {
            for (Class<?> base = type; base != null; base = base.getSuperclass()) {
                String name = NettyPackage.nameWithin(base.getName());
                if (name.equals("channel.uring.IoUringIoHandler")) {
                    monitor.notice("io_uring groups are left alone; switch the application to epoll to convert them");
                } else if (NIO_TYPES.contains(name) && !settings.nio()) {
                    monitor.notice(
                            "NIO groups are left alone; set " + AgentSettings.NIO.property() + "=true to convert them");
                    break;
                } else if (NIO_TYPES.contains(name) || EPOLL_TYPES.contains(name)) {
                    if (base == type) {
                        return Optional.of(byHandler.get(handlerTypeBeside(type)));
                    }
                    monitor.notice(type.getName() + " is left alone: it is a subclass, whose code may need the socket");
                    break;
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            monitor.notice(type.getName() + " is left alone: " + e);
        }
        return Optional.empty();
    }

    /** Prefers epoll's, so that one copy of the transport serves both kinds of group. */
    private static Class<?> handlerTypeBeside(Class<?> type) throws ReflectiveOperationException {
        NettyPackage netty = NettyPackage.of(type.getName());
        try {
            Class<?> handler = netty.load(EPOLL_HANDLER, type.getClassLoader());
            Class<?> epoll = netty.load("channel.epoll.Epoll", type.getClassLoader());
            if ((boolean) epoll.getMethod("isAvailable").invoke(null)) {
                return handler;
            }
        } catch (ClassNotFoundException | LinkageError absent) {
            // The agent supplies its own.
        }
        return netty.load(NIO_HANDLER, type.getClassLoader());
    }

    private Converter load(Class<?> handlerType) {
        boolean lacksEpoll = handlerType.getName().endsWith(NIO_HANDLER);
        try {
            TransportLoader loader = new TransportLoader(handlerType, lacksEpoll, jar);
            loader.openModules(instrumentation, settings.nio());

            return (Converter) loader.loadClass("dev.nettyrdma.agent.channel.NettyConverter")
                    .getConstructor(AgentSettings.class, Monitor.class)
                    .newInstance(settings, monitor);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(
                    "the transport did not load: " + (e.getCause() != null ? e.getCause() : e), e);
        }
    }
}
