package dev.nettyrdma.examples.cli;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;
import picocli.CommandLine.TypeConversionException;

/** Chooses the transport under a command's handlers. */
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public final class TransportOptions {
    @Spec(Spec.Target.MIXEE)
    CommandSpec command;

    @Option(
            names = {"-t", "--transport"},
            paramLabel = "NAME",
            converter = TransportName.class,
            description = "rdma (default), epoll, io_uring or nio.")
    Transport transport = Transport.RDMA;

    @Option(
            names = "--lanes",
            paramLabel = "LANE",
            split = "\\s*,\\s*",
            splitSynopsisLabel = ",",
            description = "The lanes that rdma may use, best first (default: shm,rc,srd,tcp).")
    List<Lane> lanes = new ArrayList<>();

    @Option(
            names = "--peers",
            paramLabel = "LIST",
            description =
                    "auto, on both ends, starts as plain TCP and is safe with any peer (default: all, which greets the server first).")
    @Nullable
    String peers;

    public Node newNode(int loops) throws IOException {
        if (transport != Transport.RDMA && (!lanes.isEmpty() || peers != null)) {
            throw new ParameterException(
                    command.commandLine(), (peers == null ? "--lanes" : "--peers") + " needs --transport rdma");
        }
        if (peers != null) {
            System.setProperty("netty.rdma.peers", peers);
        }
        return new Node(transport, lanes, loops);
    }

    static final class TransportName implements ITypeConverter<Transport> {
        @Override
        public Transport convert(String text) {
            return switch (text.strip().toLowerCase(Locale.ROOT)) {
                case "rdma" -> Transport.RDMA;
                case "epoll" -> Transport.EPOLL;
                case "io_uring", "io-uring", "iouring" -> Transport.IO_URING;
                case "nio" -> Transport.NIO;
                default -> throw new TypeConversionException("'" + text + "' is not rdma, epoll, io_uring or nio");
            };
        }
    }
}
