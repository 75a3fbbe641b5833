package dev.nettyrdma.agent.core;

import dev.nettyrdma.agent.monitor.Monitor;
import dev.nettyrdma.agent.rewrite.Hook;
import dev.nettyrdma.agent.rewrite.NettyPackage;
import dev.nettyrdma.internal.netty.FileTarget;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.BiFunction;
import java.util.jar.JarFile;

/** Takes the calls of Netty's changed classes to the {@link Converter} for their Netty, if they are to be converted. */
final class Hooks implements BiFunction<String, Object[], Object> {
    private static final String EPOLL_HANDLER = "channel.epoll.EpollIoHandler";
    private static final String NIO_HANDLER = "channel.nio.NioIoHandler";
    private static final Map<String, String> HANDLES =
            Map.of(EPOLL_HANDLER, "channel.epoll.EpollIoHandle", NIO_HANDLER, "channel.nio.NioIoHandle");
    private static final List<String> LOOP_TYPES =
            List.of("channel.SingleThreadIoEventLoop", "channel.ManualIoEventLoop");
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
    private final Set<Converter> converters = Collections.newSetFromMap(new WeakHashMap<>());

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
            Converter converter = load(handlerType);
            synchronized (converters) {
                converters.add(converter);
            }
            return converter;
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
        Hook hook = Hook.valueOf(name);
        Converter converter = switch (hook) {
            case BIND_UDP, TRANSFER -> null;
            case NEW_HANDLER -> byType.get(kindOf(values[0], values[1])).orElse(null);
            case REGISTER, CHANNELS, SPLICE -> byType.get(values[0].getClass()).orElse(null);
        };
        return switch (hook) {
            case BIND_UDP -> {
                if (values[0] instanceof InetSocketAddress address && address.getPort() != 0) {
                    converters().forEach(each -> each.releaseUdpPort(address.getPort()));
                }
                yield true;
            }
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

    private List<Converter> converters() {
        synchronized (converters) {
            return List.copyOf(converters);
        }
    }

    /** A handler may be wrapped, as by one that measures it. It then counts as the handler whose channels it takes. */
    private static Class<?> kindOf(Object handler, Object loop) {
        Class<?> type = handler.getClass();
        Class<?> base = loop.getClass();
        while (base != null && !LOOP_TYPES.contains(NettyPackage.nameWithin(base.getName()))) {
            base = base.getSuperclass();
        }
        if (base == null || HANDLES.containsKey(NettyPackage.nameWithin(type.getName()))) {
            return type;
        }
        NettyPackage netty = NettyPackage.of(base.getName());
        ClassLoader loader = base.getClassLoader();
        for (String kind : List.of(EPOLL_HANDLER, NIO_HANDLER)) {
            try {
                Method isCompatible = netty.load("channel.IoHandler", loader).getMethod("isCompatible", Class.class);
                if ((boolean)
                        isCompatible.invoke(handler, netty.load(Objects.requireNonNull(HANDLES.get(kind)), loader))) {
                    return netty.load(kind, loader);
                }
            } catch (ReflectiveOperationException | LinkageError absent) {
                // The application lacks this transport.
            }
        }
        return type;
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
