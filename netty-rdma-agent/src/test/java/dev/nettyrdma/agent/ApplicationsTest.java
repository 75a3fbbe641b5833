package dev.nettyrdma.agent;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Unmodified releases, in separate JVMs. Loopback's byte counter shows how much of the payload stayed on TCP. */
class ApplicationsTest {
    private static Workload.Run leavesTcp(Workload workload, String clientArguments) throws Exception {
        try (Sandbox sandbox = new Sandbox(workload.agentArguments)) {
            Workload.Run run = workload.run(sandbox, clientArguments);
            System.out.printf(
                    "%s %s: %d bytes of payload, %d on loopback%n",
                    workload, clientArguments, run.payloadBytes(), sandbox.loopbackBytes());
            assertThat(sandbox.loopbackBytes())
                    .as(run.client().output())
                    .isPositive()
                    .isLessThan(run.payloadBytes() / 5);
            return run;
        }
    }

    @Test
    @Tag("full")
    void withoutTheAgentTheCounterSeesAllThePayload() throws Exception {
        try (Sandbox sandbox = new Sandbox(null)) {
            Workload.Run run = Workload.GRPC.run(sandbox, "client 50 100000 1");
            assertThat(sandbox.loopbackBytes()).isGreaterThan(run.payloadBytes());
        }
    }

    @Test
    @Tag("full")
    void shadedGrpc() throws Exception {
        assertThat(leavesTcp(Workload.GRPC, "client 1000 200000 1").client().agentLines())
                .containsExactly("connection to 127.0.0.1:9000 is on SHM");
    }

    @Test
    @Tag("full")
    void arrowFlightOnNioWithoutAnEpollJar() throws Exception {
        leavesTcp(Workload.FLIGHT, "client 1000 1");
    }

    @Test
    @Tag("full")
    void webFluxWithLettuceAndAnOrdinaryRedis() throws Exception {
        Workload.Run run = leavesTcp(Workload.WEBFLUX, "client 1000");
        assertThat(run.server().agentLines())
                .filteredOn(line -> line.contains(":6379"))
                .singleElement()
                .asString()
                .contains("is on PLAIN", "ordinary TCP program");
        assertThat(Double.parseDouble(run.client().after("metered").getFirst()))
                .isGreaterThan(0.8 * run.payloadBytes());
    }

    @ParameterizedTest
    @Tag("apps")
    @ValueSource(strings = {"shuffle 50000 plain", "shuffle 20000 sasl"})
    void sparkShuffle(String arguments) throws Exception {
        leavesTcp(Workload.SPARK, arguments);
    }

    @Test
    @Tag("apps")
    void sparkBlockFetch() throws Exception {
        leavesTcp(Workload.BLOCK_FETCH, "client 1000 1");
    }

    @Test
    @Tag("apps")
    void flink() throws Exception {
        leavesTcp(Workload.FLINK, "client 50000");
    }
}
