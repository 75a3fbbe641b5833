package dev.nettyrdma.examples;

import dev.nettyrdma.examples.bench.BenchCommand;
import dev.nettyrdma.examples.bw.BwCommand;
import dev.nettyrdma.examples.check.CheckCommand;
import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.demo.DemoCommand;
import dev.nettyrdma.examples.echo.EchoCommand;
import dev.nettyrdma.examples.files.FilesCommand;
import dev.nettyrdma.examples.frameworks.GrpcExample;
import dev.nettyrdma.examples.frameworks.ReactorExample;
import dev.nettyrdma.examples.frameworks.VertxExample;
import dev.nettyrdma.examples.info.InfoCommand;
import dev.nettyrdma.examples.shuffle.ShuffleCommand;
import java.time.Duration;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** Exits with 0 on success, 1 if the work failed, and 2 if the command line is wrong. */
@Command(
        name = "netty-rdma",
        description = "Example programs for the RDMA transport.",
        subcommands = {
            DemoCommand.class,
            EchoCommand.class,
            BwCommand.class,
            InfoCommand.class,
            CheckCommand.class,
            BenchCommand.class,
            FilesCommand.class,
            ShuffleCommand.class,
            GrpcExample.class,
            ReactorExample.class,
            VertxExample.class,
        })
public final class Main {
    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = ScopeType.INHERIT,
            description = "Show this help.")
    boolean help;

    @Option(names = "--stack-trace", scope = ScopeType.INHERIT, description = "Show the stack trace of an error.")
    boolean stackTrace;

    private Main() {}

    public static void main(String[] args) {
        System.getProperties().putIfAbsent("java.util.logging.SimpleFormatter.format", "%4$s: %5$s%6$s%n");
        System.exit(commandLine().execute(args));
    }

    /** The command as {@link #main} runs it. Subcommands print through its {@code getOut()}. */
    public static CommandLine commandLine() {
        Main main = new Main();
        return new CommandLine(main)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExpandAtFiles(false)
                .setUsageHelpWidth(100)
                .registerConverter(Duration.class, Units::parseDuration)
                .setParameterExceptionHandler((e, _) -> {
                    CommandLine command = e.getCommandLine();
                    command.getErr().println("error: " + Errors.oneLine(usageError(e)) + " (see --help)");
                    return CommandLine.ExitCode.USAGE;
                })
                .setExecutionExceptionHandler((e, command, _) -> {
                    if (main.stackTrace) {
                        e.printStackTrace(command.getErr());
                    } else if (!Errors.jvmIsExiting()) {
                        command.getErr().println("error: " + Errors.describe(e));
                    }
                    return CommandLine.ExitCode.SOFTWARE;
                });
    }

    private static String usageError(CommandLine.ParameterException e) {
        var commands = e.getCommandLine().getSubcommands().keySet();
        return e.getMessage() + (commands.isEmpty() ? "" : "; the commands are " + String.join(", ", commands));
    }
}
