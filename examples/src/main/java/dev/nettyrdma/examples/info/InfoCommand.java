package dev.nettyrdma.examples.info;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaReport;
import dev.nettyrdma.examples.cli.Addresses;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Exits with 1 if the transport cannot start or the connection fails. The report is printed either way. */
@Command(name = "info", description = "Tells which lanes work here, or to a server, and why the others do not.")
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public final class InfoCommand implements Callable<Integer> {
    @Spec
    CommandSpec command;

    @Option(names = "--json", description = "Print one JSON object.")
    boolean json;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            converter = Addresses.class,
            description = "A netty-rdma server to connect to. No payload is sent.")
    @Nullable
    InetSocketAddress address;

    InfoCommand() {}

    @Override
    public Integer call() throws IOException, InterruptedException {
        PrintWriter out = command.commandLine().getOut();
        RdmaReport report = Rdma.report();
        if (!json) {
            out.println(report);
        }
        if (!Boolean.TRUE.equals(report.asMap().get("available"))) {
            print(report, null, out);
            throw new IOException(String.valueOf(report.asMap().get("summary")));
        }
        Trial trial = address == null ? null : Trial.run(address);
        print(report, trial, out);
        if (trial != null && trial.failure() != null) {
            throw new IOException(trial.failure());
        }
        return 0;
    }

    private void print(RdmaReport report, @Nullable Trial trial, PrintWriter out) throws IOException {
        if (json) {
            Map<String, Object> facts = new LinkedHashMap<>(report.asMap());
            if (trial != null) {
                facts.put("connection", trial.asMap());
            }
            out.println(new ObjectMapper().writerWithDefaultPrettyPrinter().writeValueAsString(facts));
        } else if (trial != null) {
            trial.print(out);
        }
    }
}
