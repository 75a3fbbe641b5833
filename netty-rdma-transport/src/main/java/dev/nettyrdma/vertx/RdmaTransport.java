package dev.nettyrdma.vertx;

import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import io.vertx.core.transport.Transport;
import org.jspecify.annotations.Nullable;

/**
 * The transport for a whole Vert.x instance. Its clients expect netty-rdma at every address unless {@code peers} says
 * otherwise. With {@code auto} they can also call ordinary services.
 *
 * {@snippet :
 * var config = new RdmaIoHandlerConfig().setOption(RdmaChannelOption.PEERS, "auto");
 * Vertx vertx = Vertx.builder().withTransport(new RdmaTransport(config)).build();
 * }
 */
public final class RdmaTransport implements Transport {
    private final VertxChannels channels;

    /** Creates a transport whose settings come from system properties and the environment. */
    public RdmaTransport() {
        this(new RdmaIoHandlerConfig());
    }

    /**
     * Creates a transport with the given settings. Where it is not {@linkplain #available() available}, Vert.x uses
     * NIO.
     *
     * @throws IllegalArgumentException if a system property or environment variable of ours has a bad value
     */
    public RdmaTransport(RdmaIoHandlerConfig config) {
        channels = new VertxChannels(Rdma.isAvailable() ? RdmaIoHandler.newFactory(config) : null);
    }

    @Override
    public String name() {
        return "rdma";
    }

    @Override
    public boolean available() {
        return Rdma.isAvailable();
    }

    @Override
    public @Nullable Throwable unavailabilityCause() {
        return Rdma.unavailabilityCause();
    }

    @Override
    public io.vertx.core.spi.transport.Transport implementation() {
        return channels;
    }
}
