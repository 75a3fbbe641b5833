package dev.nettyrdma.examples.check;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.metrics.RdmaMetrics;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** What one end knows of its own machine. Thread-safe. */
final class Host {
    static final ObjectMapper JSON = new ObjectMapper();

    /** One port of an adapter. */
    record Port(String device, int number) {
        @Override
        public String toString() {
            return device + ":" + number;
        }
    }

    /** All that {@code ./run info --json} prints. */
    final JsonNode report = JSON.valueToTree(Rdma.report().asMap());

    private final MeterRegistry meters = new SimpleMeterRegistry();

    Host() {
        new RdmaMetrics().bindTo(meters);
    }

    /** Returns the active ports that {@code option} or else the setting {@code device} names; all if neither is given. */
    List<Port> ports(String option) throws IOException {
        List<Port> all = activePorts();
        boolean fromSetting = option.isEmpty();
        String wanted = fromSetting ? setting("device") : option.strip();
        if (wanted.isEmpty() || wanted.equalsIgnoreCase("auto")) {
            return all;
        }
        List<Port> named = all.stream()
                .filter(port -> wanted.equalsIgnoreCase(port.device) || wanted.equalsIgnoreCase(port.toString()))
                .toList();
        if (named.isEmpty()) {
            throw new IOException((fromSetting ? "netty.rdma.device" : "--device") + " is '" + wanted
                    + "', which has no active port; the active ports are " + all);
        }
        return named;
    }

    String setting(String name) {

        return report.path("settings")
                .valueStream()
                .filter(setting -> setting.path("name").asText().equals(name))
                .findFirst()
                .orElseThrow()
                .path("value")
                .asText();
    }

    private List<Port> activePorts() {
        List<Port> ports = new ArrayList<>();
        for (JsonNode each : report.path("devices")) {
            String name = each.path("name").asText();
            for (JsonNode port : each.path("ports")) {
                if (port.path("state").asText().startsWith("active")) {
                    ports.add(new Port(name, port.path("port").asInt()));
                }
            }
        }
        return ports;
    }

    /** Returns where the port's table has the partition that RC uses. */
    int partitionIndex(Port port) {
        return device(report, port)
                .path("ports")
                .valueStream()
                .filter(each -> each.path("port").asInt() == port.number)
                .findFirst()
                .orElseThrow()
                .path("pkeyIndex")
                .asInt();
    }

    static Lane laneOf(JsonNode report, Port port) {
        boolean efa = device(report, port).path("vendorId").asText().equals("0x1d0f");
        return efa ? Lane.SRD : Lane.RC;
    }

    static JsonNode device(JsonNode report, Port port) {
        return report.path("devices")
                .valueStream()
                .filter(device -> device.path("name").asText().equals(port.device))
                .findFirst()
                .orElseThrow();
    }

    /** Returns the drivers' counts of retransmissions, receivers that were not ready and so on, once a port is in use. */
    Map<String, Long> events(Port port) {
        Map<String, Long> byKind = new TreeMap<>();
        for (FunctionCounter counter : meters.find("netty.rdma.port.events")
                .tags("device", port.device, "port", "" + port.number)
                .functionCounters()) {
            byKind.merge(String.valueOf(counter.getId().getTag("kind")), (long) counter.count(), Long::sum);
        }
        return byKind;
    }
}
