package dev.nettyrdma.examples.check;

import com.fasterxml.jackson.databind.JsonNode;
import dev.nettyrdma.examples.check.PairCheck.Result;
import dev.nettyrdma.examples.check.PairCheck.Speed;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the results come to, and what to do about them. */
record Verdict(long workingPairs, List<String> remedies) {
    /** Below this, the transport uses smaller buffers. */
    private static final long AMPLE_MEMLOCK_BYTES = 64 << 20;

    static Verdict of(
            JsonNode client, JsonNode server, @Nullable Speed tcp, @Nullable String tcpProblem, List<Result> results) {
        List<String> remedies = new ArrayList<>();
        if (tcpProblem != null) {
            remedies.add("TCP failed, which every lane needs: " + tcpProblem
                    + ". See whether the server still runs, and check the MTU of the path");
        }
        checkHost("client", client, results.isEmpty(), remedies);
        checkHost("server", server, results.isEmpty(), remedies);
        for (Result result : results) {
            String pair = result.client() + " to " + result.server() + ": ";
            if (result.problem() != null) {
                remedies.add(pair + result.problem());
            }
            result.remarks().forEach(remark -> remedies.add(pair + remark));
            if (tcp != null && result.speed() != null && result.speed().gigabitsPerSecond() < tcp.gigabitsPerSecond()) {
                remedies.add(
                        pair + "TCP was faster. Soft-RoCE always is slower; on an adapter, see docs/guide/tune.md");
            }
            if (result.events().getOrDefault("retransmit", 0L) > 0) {
                remedies.add(pair + "packets were sent again. On RoCE, turn on PFC or ECN, and set"
                        + " netty.rdma.trafficClass to the class that has it");
            }
            if (result.events().getOrDefault("rnr", 0L) > 0) {
                remedies.add(pair + "a receiver was not ready, which costs speed; raise netty.rdma.receivePoolSize");
            }
        }
        return new Verdict(
                results.stream().filter(result -> result.problem() == null).count(), remedies);
    }

    private static void checkHost(String end, JsonNode report, boolean noPair, List<String> remedies) {
        JsonNode memory = report.path("memory");
        long memlockBytes = memory.path("memlockBytes").asLong(Long.MAX_VALUE);
        if (memlockBytes < AMPLE_MEMLOCK_BYTES && !memory.path("capIpcLock").asBoolean()) {
            remedies.add(
                    "the " + end + "'s memlock limit is only " + memlockBytes / 1024 + " KiB. Raise it with 'ulimit -l"
                            + " unlimited', systemd's LimitMEMLOCK=infinity or Docker's --ulimit memlock=-1");
        }
        for (JsonNode lane : report.path("lanes")) {
            String name = lane.path("lane").asText();
            if (noPair
                    && List.of("rc", "srd").contains(name)
                    && !lane.path("available").asBoolean()) {
                remedies.add("the " + end + " has no " + name + ": "
                        + lane.path("reason").asText());
            }
        }
    }
}
