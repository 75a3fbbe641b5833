package dev.nettyrdma.agent.cli;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaReport;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "info", description = "Tells which lanes work on this machine, and why the others do not.")
final class InfoCommand implements Callable<Integer> {
    @Option(names = "--json", description = "Print one JSON object.")
    boolean json;

    @Override
    public Integer call() throws IOException {
        RdmaReport report = Rdma.report();
        System.out.println(
                json ? JSON.std.with(JSON.Feature.PRETTY_PRINT_OUTPUT).asString(report.asMap()) : report);
        return Boolean.TRUE.equals(report.asMap().get("available")) ? 0 : 1;
    }
}
