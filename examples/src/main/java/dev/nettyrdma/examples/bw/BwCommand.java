package dev.nettyrdma.examples.bw;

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
        name = "bw",
        description = "Bandwidth by message size.",
        subcommands = {BwCommand.Server.class, BwCommand.Client.class})
public final class BwCommand {
    private BwCommand() {}

    @Command(name = "server", description = "Reads what bw clients send, until Ctrl-C.")
    static final class Server extends ServerCommand {
        @Override
        protected ChannelHandler newHandler() {
            return new SinkHandler();
        }
    }

    @Command(name = "client", description = "Streams messages of each size, flushing every one, and prints the rates.")
    @SuppressWarnings("NullAway.Init") // picocli fills the fields
    static final class Client extends ClientCommand {
        private static final String ROW = "%9s %12s %10s %12s  %s%n";

        @Option(
                names = {"-s", "--size", "--sizes"},
                paramLabel = "SIZE",
                split = ",",
                arity = "1",
                converter = Units.Size.class,
                defaultValue = "64,256,1k,4k,16k,64k,256k,1M,4M,16M",
                description = "Message sizes (default: ${DEFAULT-VALUE}).")
        List<Integer> sizes;

        @Option(
                names = {"-d", "--duration"},
                paramLabel = "TIME",
                description = "How long to send each size, such as 500ms or 2min (default: 2s).")
        Duration duration = Duration.ofSeconds(2);

        @Option(names = "--verify", description = "Send a seeded pattern, and have the server check every byte.")
        boolean verify;

        @Override
        protected void run(Node node, InetSocketAddress server, PrintWriter out)
                throws IOException, InterruptedException {
            if (sizes.isEmpty()) {
                throw usageError("--sizes needs at least one size");
            }
            long totalBytes = 0;
            for (int size : sizes) {
                SourceHandler source = new SourceHandler(size, duration, verify);
                Channel channel = node.connect(server, source);
                if (totalBytes == 0) {
                    out.println("connected to " + Node.format(server) + " with " + node.transport());
                    out.printf(ROW, "size", "messages", "MB/s", "messages/s", "lane");
                }
                Transfer transfer = source.progress().await(rate -> {
                    if (channel.isActive()) {
                        printRow(out, "...", source.progress().messages(), size, rate, Node.laneOf(channel));
                    }
                });
                printRow(
                        out,
                        Units.formatSize(size),
                        transfer.messages(),
                        size,
                        transfer.messagesPerSecond(),
                        transfer.lane());
                totalBytes += transfer.messages() * size;
            }
            if (verify) {
                out.println("verified " + totalBytes + " bytes");
            }
        }

        private static void printRow(PrintWriter out, String label, long messages, int size, double rate, String lane) {
            out.printf(ROW, label, messages, Units.formatNumber(rate * size / 1e6), Units.formatNumber(rate), lane);
        }
    }
}
