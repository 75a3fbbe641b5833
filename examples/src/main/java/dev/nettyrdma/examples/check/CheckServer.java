package dev.nettyrdma.examples.check;

import com.fasterxml.jackson.databind.JsonNode;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.examples.cli.Addresses;
import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.LineBasedFrameDecoder;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Each connection starts on TCP with a {@link Request} and a {@link Reply}, a line of JSON each, and is then echoed. */
@Command(name = "server", description = "Waits for check clients, until Ctrl-C.")
@SuppressWarnings("NullAway.Init") // picocli fills the fields
final class CheckServer implements Callable<Integer> {
    static final int MAX_LINE_BYTES = 1 << 20;

    /**
     * @param port the server's port for this connection's lane
     * @param perftest where to run perftest until the connection closes
     */
    record Request(Host.@Nullable Port port, Perftest.@Nullable Route perftest) {}

    /** {@code perftestPort} is 0 unless perftest was started. */
    record Reply(JsonNode report, List<Host.Port> ports, Map<String, Long> events, int perftestPort) {}

    @Spec
    CommandSpec command;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            defaultValue = Addresses.DEFAULT,
            converter = Addresses.class,
            description = "Where to listen (default: ${DEFAULT-VALUE}). 0.0.0.0 serves other machines.")
    InetSocketAddress address;

    @Option(names = "--device", paramLabel = "NAME", description = "Offer only this adapter, or one port of it.")
    String device = "";

    @Override
    public Integer call() throws IOException, InterruptedException {
        Host host = new Host();
        List<Host.Port> ports = host.ports(device);
        PrintWriter out = command.commandLine().getOut();
        try (Node node = new Node(Transport.RDMA, List.of(Lane.TCP, Lane.RC, Lane.SRD), 1)) {
            Channel listener = node.listen(
                    Addresses.resolve(address),
                    pipeline -> pipeline.addLast(new LineBasedFrameDecoder(MAX_LINE_BYTES), new Greeter(host, ports)));
            out.println("listening on " + Node.format(listener.localAddress()) + " with the ports " + ports);
            listener.closeFuture().await();
        }
        return 0;
    }

    private final class Greeter extends SimpleChannelInboundHandler<ByteBuf> {
        private final Host host;
        private final List<Host.Port> ports;

        Greeter(Host host, List<Host.Port> ports) {
            this.host = host;
            this.ports = ports;
        }

        @Override
        protected void channelRead0(ChannelHandlerContext ctx, ByteBuf line) throws IOException {
            Request request = Host.JSON.readValue(line.toString(StandardCharsets.UTF_8), Request.class);
            int perftestPort = 0;
            if (request.port != null) {
                if (!ports.contains(request.port)) {
                    throw new IOException("it asked for " + request.port + ", which is not on offer");
                }
                ctx.channel().config().setOption(RdmaChannelOption.DEVICE, request.port.toString());
                ctx.channel().config().setOption(RdmaChannelOption.RAILS, "1");
                if (request.perftest != null) {
                    perftestPort = Perftest.serve(ctx.channel(), host, request.port, request.perftest);
                }
            }
            Reply reply = new Reply(
                    host.report, ports, request.port == null ? Map.of() : host.events(request.port), perftestPort);
            ctx.writeAndFlush(ByteBufUtil.writeUtf8(ctx.alloc(), Host.JSON.writeValueAsString(reply) + "\n"));
            ctx.pipeline().replace(this, null, new EchoHandler());
            ctx.pipeline().remove(LineBasedFrameDecoder.class);
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            String peer = Node.format(ctx.channel().remoteAddress());
            command.commandLine().getOut().println(peer + " failed: " + Errors.describe(cause));
            ctx.close();
        }
    }
}
