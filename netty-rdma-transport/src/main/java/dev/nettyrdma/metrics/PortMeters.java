package dev.nettyrdma.metrics;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A device's own counters, which count the traffic of every process. Drivers name them differently and mix them with
 * files that are no counters, so only known names are read, each under the kind of event that it counts.
 */
final class PortMeters {
    private static final Map<String, List<String>> PACKETS = Map.of(
            "sent", List.of("port_xmit_packets", "tx_pkts", "sent_pkts"),
            "received", List.of("port_rcv_packets", "rx_pkts", "rcvd_pkts"));

    private static final Map<String, List<String>> EVENTS = Map.of(
            "retransmit",
            List.of(
                    "local_ack_timeout_err",
                    "packet_seq_err",
                    "implied_nak_seq_err",
                    "out_of_sequence",
                    "duplicate_request",
                    "roce_adp_retrans",
                    "retrans_pkts",
                    "retrans_timeout_events",
                    "completer_retry_err",
                    "rcvd_seq_err",
                    "out_of_seq_request"),
            "rnr",
            List.of("rnr_nak_retry_err", "out_of_buffer", "rcvd_rnr_err", "send_rnr_err"),
            "congestion",
            List.of("np_ecn_marked_roce_packets", "np_cnp_sent", "rp_cnp_handled", "rp_cnp_ignored", "port_xmit_wait"),
            "error",
            List.of(
                    "link_downed",
                    "symbol_error",
                    "port_rcv_errors",
                    "port_xmit_discards",
                    "rx_drops",
                    "unresponsive_remote_events",
                    "retry_exceeded_err",
                    "retry_rnr_exceeded_err"));

    private PortMeters() {}

    /** Honours SYSFS_PATH, as libibverbs does. */
    static Path devicesDirectory() {
        String root = System.getenv("SYSFS_PATH");
        return Path.of(root == null || root.isEmpty() ? "/sys" : root, "class", "infiniband");
    }

    /** May run on a loop, so it reads no counter: a read can wait for the adapter's firmware. */
    static void register(Meters meters, Path device) {
        try (DirectoryStream<Path> ports = Files.newDirectoryStream(device.resolve("ports"))) {
            for (Path port : ports) {
                registerPort(meters.with("port", port.getFileName().toString()), port);
            }
        } catch (IOException absent) {
            // A container may not show sysfs; the device then has no port meters.
        }
    }

    private static void registerPort(Meters meters, Path port) {
        PACKETS.forEach((direction, names) -> names.stream()
                .flatMap(name -> find(port, name).stream())
                .findFirst()
                .ifPresent(file -> meters.with("direction", direction)
                        .counter("port.packets", null, "The port's packets, of all processes", () -> read(file))));
        EVENTS.forEach((kind, names) -> names.forEach(name -> find(port, name)
                .ifPresent(file -> meters.with("kind", kind)
                        .with("counter", name)
                        .counter("port.events", null, "The port's own counters, of all processes", () -> read(file)))));
    }

    private static Optional<Path> find(Path port, String name) {
        return Stream.of("hw_counters", "counters")
                .map(directory -> port.resolve(directory).resolve(name))
                .filter(Files::isRegularFile)
                .findFirst();
    }

    /** Not zero on failure, which would look like a reset and turn the next good value into a spike. */
    private static double read(Path file) {
        try {
            return Double.parseDouble(Files.readString(file));
        } catch (IOException | NumberFormatException e) {
            return Double.NaN;
        }
    }
}
