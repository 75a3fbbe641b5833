package dev.nettyrdma.examples.cli;

import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.examples.metrics.MetricsServer;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** A command that serves until Ctrl-C, and prints a line when a connection starts or fails. */
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public abstract class ServerCommand implements Callable<Integer> {
    @Spec
    CommandSpec command;

    @Mixin
    TransportOptions transport;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            defaultValue = Addresses.DEFAULT,
            converter = Addresses.class,
            description = "Where to listen (default: ${DEFAULT-VALUE}). 0.0.0.0 serves other machines.")
    InetSocketAddress address;

    @Option(
            names = "--loops",
            paramLabel = "N",
            converter = Units.Count.class,
            description = "Event loops (default: 1).")
    int loops = 1;

    @Option(
            names = "--metrics-port",
            paramLabel = "[HOST:]PORT",
            converter = MetricsAddress.class,
            description = "Serve Prometheus text and live charts there; on loopback unless a host is given.")
    @Nullable
    InetSocketAddress metricsAddress;

    /** The handler for one connection. */
    protected abstract ChannelHandler newHandler();

    @Override
    public Integer call() throws IOException, InterruptedException {
        PrintWriter out = command.commandLine().getOut();
        if (metricsAddress != null && transport.transport != Transport.RDMA) {
            throw new ParameterException(command.commandLine(), "--metrics-port needs --transport rdma");
        }
        try (Node node = transport.newNode(loops);
                MetricsServer metrics =
                        metricsAddress == null ? null : new MetricsServer(Addresses.resolve(metricsAddress))) {
            Channel listener = node.listen(
                    Addresses.resolve(address), pipeline -> pipeline.addLast(new ConnectionLog(out), newHandler()));
            out.println("listening on " + Node.format(listener.localAddress()) + " with " + node.transport());
            if (metrics != null) {
                out.println(metrics.announcement());
            }
            listener.closeFuture().await();
        }
        return 0;
    }

    private static final class ConnectionLog extends ChannelInboundHandlerAdapter {
        private final PrintWriter out;
        private String peer = "";

        ConnectionLog(PrintWriter out) {
            this.out = out;
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            peer = Node.format(ctx.channel().remoteAddress());
            out.println(peer + " connected, lane " + Node.laneOf(ctx.channel()));
            ctx.fireChannelActive();
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            if (event instanceof LaneSwitchEvent change) {
                out.println(peer + " moved to lane " + change.to() + ": " + change.reason());
            }
            ctx.fireUserEventTriggered(event);
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            out.println(peer + " failed: " + Errors.describe(cause));
            ctx.fireExceptionCaught(cause);
        }
    }
}
