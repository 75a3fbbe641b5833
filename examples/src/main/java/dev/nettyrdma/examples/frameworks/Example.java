package dev.nettyrdma.examples.frameworks;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaSocketChannel;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The command line that the framework examples share. */
@SuppressWarnings("NullAway.Init") // picocli fills the fields
abstract class Example implements Callable<Integer> {
    static final String LOOPBACK = "127.0.0.1";
    static final Duration PATIENCE = Duration.ofSeconds(30);

    @Spec
    CommandSpec command;

    @Option(
            names = "--lanes",
            paramLabel = "LANE",
            split = "\\s*,\\s*",
            splitSynopsisLabel = ",",
            description = "The lanes allowed, best first (default: shm,rc,srd,tcp).")
    List<Lane> lanes = new ArrayList<>();

    abstract void run(PrintWriter out) throws Exception;

    final RdmaIoHandlerConfig config() {
        // Connections start as plain TCP, and move to a better lane if the other end runs netty-rdma too.
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig().setOption(RdmaChannelOption.PEERS, "auto");
        return lanes.isEmpty() ? config : config.setOption(RdmaChannelOption.LANES, lanes);
    }

    /** A first request is often answered before the move. A fence ends when the connection has moved, or will not. */
    static Lane finalLane(RdmaSocketChannel channel) {
        channel.fence().awaitUninterruptibly();
        return channel.lane();
    }

    @Override
    public final Integer call() throws Exception {
        run(command.commandLine().getOut());
        return 0;
    }
}
