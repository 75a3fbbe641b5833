package dev.nettyrdma.examples.cli;

import dev.nettyrdma.examples.net.Node;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** A command that talks to one server from one event loop. */
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public abstract class ClientCommand implements Callable<Integer> {
    @Spec
    CommandSpec command;

    @Mixin
    TransportOptions transport;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            defaultValue = Addresses.DEFAULT,
            converter = Addresses.class,
            description = "The server (default: ${DEFAULT-VALUE}).")
    InetSocketAddress address;

    protected abstract void run(Node node, InetSocketAddress server, PrintWriter out)
            throws IOException, InterruptedException;

    protected ParameterException usageError(String message) {
        return new ParameterException(command.commandLine(), message);
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
        try (Node node = transport.newNode(1)) {
            run(node, Addresses.resolve(address), command.commandLine().getOut());
        }
        return 0;
    }
}
