package dev.nettyrdma.examples.shuffle;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.examples.cli.ClientCommand;
import dev.nettyrdma.examples.cli.ServerCommand;
import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.net.Node;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import java.io.IOException;
import java.io.PrintWriter;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "shuffle",
        description = "Blocks of a mapped file, fetched by one-sided reads.",
        subcommands = {ShuffleCommand.Server.class, ShuffleCommand.Fetch.class})
@SuppressWarnings("NullAway.Init") // picocli fills the fields, and call() the rest
public final class ShuffleCommand {
    private ShuffleCommand() {}

    @Command(name = "server", description = "Lets every client read a file, until Ctrl-C.")
    static final class Server extends ServerCommand {
        @Option(names = "--file", required = true, paramLabel = "FILE", description = "What to serve.")
        Path path;

        @Option(
                names = "--block-size",
                paramLabel = "SIZE",
                converter = Units.Size.class,
                description = "Such as 64k (default: 1MiB).")
        int blockBytes = 1 << 20;

        private MemorySegment file;
        private Index index;

        @Override
        public Integer call() throws IOException, InterruptedException {
            if (!Files.isRegularFile(path)) {
                throw new IOException("'" + path + "' is not a file");
            }
            try (RdmaArena arena = new RdmaArena()) {
                file = arena.map(path, MapMode.READ_ONLY);
                index = Index.of(file, blockBytes);
                return super.call();
            }
        }

        @Override
        protected ChannelHandler newHandler() {
            return new BlockServer(file, index);
        }
    }

    @Command(name = "fetch", description = "Reads blocks from the server's memory, and checks them against its index.")
    static final class Fetch extends ClientCommand {
        @Option(
                names = "--blocks",
                paramLabel = "N",
                split = "\\s*,\\s*",
                splitSynopsisLabel = ",",
                description = "Which blocks, counted from 0 (default: all).")
        List<Integer> blocks = new ArrayList<>();

        @Override
        protected void run(Node node, InetSocketAddress server, PrintWriter out)
                throws IOException, InterruptedException {
            try (RdmaArena arena = new RdmaArena()) {
                BlockFetcher fetcher = new BlockFetcher(arena, blocks);
                Channel channel = node.connect(server, fetcher);
                try {
                    out.println(fetcher.progress.await() + " on lane " + Node.laneOf(channel));
                } finally {
                    channel.close().await();
                }
            }
        }
    }
}
