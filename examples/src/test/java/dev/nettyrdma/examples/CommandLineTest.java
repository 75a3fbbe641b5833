package dev.nettyrdma.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

@Timeout(60)
class CommandLineTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "echo | the commands are server, client",
                "ecco | the commands are demo, echo, bw",
                "echo client --size 12parsecs | such as 512, 64k or 1MiB",
                "echo client --duration soon | such as 500ms",
                "echo client 127.0.0.1:99999 | port up to 65535",
                "echo client --transport unix | rdma, epoll, io_uring or nio",
                "echo client --lanes pigeon | SHM",
                "echo client --transport epoll --lanes shm | --lanes needs --transport rdma",
                "echo server --loops 0 | whole number from 1",
                "echo server --metrics-port localhost | PORT or HOST:PORT",
                "echo server --metrics-port 0 --transport epoll | --metrics-port needs --transport rdma",
                "demo --dashboard --soft-roce | cannot reach the guest",
                "bw client --sizes 64,0 | from 1 byte to 1 GiB",
                "bw client --sizes , | at least one",
                "bench --only everything | RTT",
                "bench --duration 0 | at least 10ms",
                "demo --soft-roce | ./run demo --soft-roce",
            })
    void aWrongCommandLineGetsOneLineAndExitCode2(String args, String remedy) {
        assertOneLineError(Outcome.of(args.split(" ", -1)), 2, remedy);
    }

    @Test
    void controlCharactersAreNotPrintedBack() {
        assertOneLineError(Outcome.of("echo", "client", "--size", "a\nb\u001b[2J"), 2, "'a b [2J'");
    }

    @Test
    void aPortInUseIsNamed() throws Exception {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            Outcome outcome = Outcome.of("echo", "server", "" + taken.getLocalPort());
            assertOneLineError(outcome, 1, "cannot listen on 127.0.0.1:" + taken.getLocalPort());
            assertThat(outcome.err()).contains("Address already in use");
        }
    }

    @Test
    void aRefusedConnectionIsNamed() throws Exception {
        try (Socket notListening = new Socket()) {
            notListening.bind(new InetSocketAddress("127.0.0.1", 0));
            Outcome outcome = Outcome.of("bw", "client", "" + notListening.getLocalPort());
            assertOneLineError(outcome, 1, "cannot connect to 127.0.0.1:" + notListening.getLocalPort());
            assertThat(outcome.err()).contains("refused");
        }
    }

    @Test
    void everyCommandHasHelp() {
        assertHelp(Main.commandLine(), "");
    }

    private static void assertHelp(CommandLine command, String path) {
        Outcome outcome = Outcome.of((path + "--help").split(" ", -1));
        assertThat(outcome.exitCode()).isZero();
        assertThat(outcome.out()).startsWith("Usage: netty-rdma " + path);
        command.getSubcommands().forEach((name, subcommand) -> assertHelp(subcommand, path + name + " "));
    }

    private static void assertOneLineError(Outcome outcome, int exitCode, String text) {
        assertThat(outcome.err()).startsWith("error: ").contains(text).hasLineCount(1);
        assertThat(outcome.exitCode()).isEqualTo(exitCode);
    }
}
