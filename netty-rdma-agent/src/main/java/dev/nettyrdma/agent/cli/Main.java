package dev.nettyrdma.agent.cli;

import dev.nettyrdma.internal.settings.Text;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** {@code java -jar netty-rdma-agent.jar}. */
@Command(
        name = "java -jar netty-rdma-agent.jar",
        description =
                "To speed a program up, start it with -javaagent:netty-rdma-agent.jar --enable-native-access=ALL-UNNAMED.",
        subcommands = {TopCommand.class, InfoCommand.class})
public final class Main {
    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = CommandLine.ScopeType.INHERIT,
            description = "Show this text.")
    boolean help;

    private Main() {}

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Main())
                .setSubcommandsCaseInsensitive(true)
                .setExpandAtFiles(false)
                .setExecutionExceptionHandler((failure, command, _) -> {
                    command.getErr().println("error: " + Text.printable(String.valueOf(failure.getMessage())));
                    return 1;
                })
                .execute(arguments));
    }
}
