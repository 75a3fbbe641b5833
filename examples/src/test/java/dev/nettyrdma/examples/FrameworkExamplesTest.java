package dev.nettyrdma.examples;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(120)
class FrameworkExamplesTest {
    @ParameterizedTest
    @CsvSource({"grpc, gRPC", "reactor, Reactor Netty", "vertx, Vert.x TCP"})
    void anExamplePrintsItsAnswerAndLane(String command, String name) {
        Outcome best = Outcome.of(command);
        assertThat(best.err()).isEmpty();
        assertThat(best.out()).endsWith("Hello, " + name + ", on lane SHM\n");
        assertThat(best.exitCode()).isZero();

        assertThat(Outcome.of(command, "--lanes=tcp").out()).endsWith(", on lane TCP\n");
    }
}
