package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Gives a RoCEv2 queue pair a UDP source port of its own, so that switches spread links over their paths. It
 * hears {@link Setup} before RTR and {@link Signal#READY_TO_SEND} after {@link Setup#callDriver}, then removes itself. No failure here fails
 * the link.
 */
final class UdpSourcePortHandler extends ChannelInboundHandlerAdapter {
    /** RoCEv2's source ports have these bits set; a flow label supplies the other 14. */
    private static final int FIRST_ROCE_PORT = 0xc000;
    /** A label of 0 would mean "choose for me". This one's two halves cancel out, which gives the first port too. */
    private static final int FIRST_PORT_LABEL = 0x4001;

    enum Signal {
        READY_TO_SEND
    }

    /** The device's own way to set a port. */
    @FunctionalInterface
    interface Driver {
        /** Returns false if the device has none. */
        boolean setPort(int port) throws IOException;
    }

    /** Asks for a flow label, and afterwards tells the outcome. Untouched, it leaves everything to the driver. */
    static final class Setup {
        int flowLabel;
        /** 0 if the driver chose. */
        int port;

        String setBy = "driver";
        /** Set before the link closes, if the port's path was bad. */
        boolean bad;
        /** Asks the driver for the port. It is a slow call, for a queue pair in RTS. */
        Runnable callDriver = () -> {};
    }

    private final UdpPorts ports;
    private final int base;
    private final Counters counters;
    private final Driver driver;
    private @Nullable Setup setup;
    private int port;

    UdpSourcePortHandler(UdpPorts ports, int base, Counters counters, Driver driver) {
        this.ports = ports;
        this.base = base;
        this.counters = counters;
        this.driver = driver;
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof Setup asked) {
            setup = asked;
            choosePort(ctx, asked);
        } else if (event instanceof Signal && setup != null) {
            counters.increment(setup.port != 0 ? Counter.UDP_PORTS_ASSIGNED : Counter.UDP_PORTS_FAILED);
            ctx.pipeline().remove(this);
        } else {
            ctx.fireUserEventTriggered(event);
        }
    }

    private void choosePort(ChannelHandlerContext ctx, Setup outcome) {
        port = ports.acquire(base);
        ctx.channel().closeFuture().addListener(_ -> {
            if (outcome.bad) {
                ports.releaseBad(port);
            } else {
                ports.release(port);
            }
        });
        outcome.callDriver = () -> applyPort(outcome);
        if (base < FIRST_ROCE_PORT) {
            ports.warnings.warnOnce(NicSettings.UDP_SPORT_BASE.property() + "=" + base + " is below RoCEv2's range, "
                    + FIRST_ROCE_PORT + " to 65535; only mlx5 can be asked for such a port, and it may refuse");
        }
        if (port >= FIRST_ROCE_PORT) {
            outcome.flowLabel = port == FIRST_ROCE_PORT ? FIRST_PORT_LABEL : port - FIRST_ROCE_PORT;
            outcome.port = port;
            outcome.setBy = "flow label";
        }
    }

    private void applyPort(Setup outcome) {
        try {
            if (driver.setPort(port)) {
                outcome.port = port;
                outcome.setBy = "mlx5dv";
            }
        } catch (IOException e) {
            ports.warnings.warnOnce(counters.device() + ": " + e.getMessage() + "; the UDP source port is left to the "
                    + outcome.setBy);
        }
    }
}
