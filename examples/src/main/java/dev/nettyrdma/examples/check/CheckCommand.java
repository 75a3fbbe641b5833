package dev.nettyrdma.examples.check;

import picocli.CommandLine.Command;

/** The first thing to run on new hardware. */
@Command(
        name = "check",
        description = "Tries every pair of adapter ports between two hosts, and says what to mend.",
        subcommands = {CheckServer.class, CheckClient.class})
public final class CheckCommand {
    CheckCommand() {}
}
