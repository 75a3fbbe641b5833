package dev.nettyrdma.examples.echo;

import dev.nettyrdma.examples.cli.ClientCommand;
import dev.nettyrdma.examples.cli.ServerCommand;
import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.net.Node;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "echo",
        description = "Round-trip times.",
        subcommands = {EchoCommand.Server.class, EchoCommand.Client.class})
public final class EchoCommand {
    private EchoCommand() {}

    @Command(name = "server", description = "Writes back what it reads, until Ctrl-C.")
    static final class Server extends ServerCommand {
        @Override
        protected ChannelHandler newHandler() {
            return new EchoHandler();
        }
    }

    @Command(name = "client", description = "Sends one message at a time and prints round-trip percentiles.")
    static final class Client extends ClientCommand {
        @Option(
                names = {"-s", "--size"},
                paramLabel = "SIZE",
                converter = Units.Size.class,
                description = "Message size, such as 512, 64k or 1MiB (default: 64).")
        int size = 64;

        @Option(
                names = {"-d", "--duration"},
                paramLabel = "TIME",
                description = "How long to measure, such as 500ms or 2min (default: 3s).")
        Duration duration = Duration.ofSeconds(3);

        @Option(names = "--warmup", paramLabel = "TIME", description = "How long to run first (default: 2s).")
        Duration warmup = Duration.ofSeconds(2);

        @Override
        protected void run(Node node, InetSocketAddress server, PrintWriter out)
                throws IOException, InterruptedException {
            PingHandler ping = new PingHandler(size, new RoundTripTimer(warmup, duration), Duration.ZERO);
            Channel channel = node.connect(server, ping);
            out.println("connected to " + Node.format(server) + " with " + node.transport() + ", lane "
                    + Node.laneOf(channel));
            RoundTrips trips = ping.progress().await();
            channel.close().await();

            out.printf("%d round trips of %s on lane %s%n", trips.count(), Units.formatSize(size), trips.lane());
            for (String percentile : List.of("50", "90", "99", "99.9", "99.99")) {
                printTime(out, "p" + percentile, trips.micros(Double.parseDouble(percentile)));
            }
            printTime(out, "max", trips.micros(100));
        }

        private static void printTime(PrintWriter out, String label, double micros) {
            out.printf("%-7s %9s us%n", label, Units.formatNumber(micros));
        }
    }
}
