package dev.nettyrdma.agent.monitor;

import java.util.Map;
import java.util.stream.Collectors;

/**
 * One connection at one moment. The names of its parts are those of the MXBean and of {@code top --json}.
 *
 * @param id Netty's id of the channel
 * @param accepted whether this end is the server
 * @param device the adapter, or {@code none}
 * @param rails the port of each link of its trunk, if there are several or one is late; otherwise empty
 * @param bytesSent what the application has written, on all lanes
 * @param refusals why each lane that was tried is not in use
 * @param thread the event loop's thread
 */
public record ConnectionInfo(
        String id,
        String local,
        String peer,
        boolean accepted,
        String lane,
        String device,
        String rails,
        long bytesSent,
        long bytesReceived,
        Map<String, String> refusals,
        String thread) {
    /** Returns the refusals in one line, in which lanes that have the same reason share it. */
    public String describeRefusals() {
        return refusals.keySet().stream()
                .sorted()
                .collect(Collectors.groupingBy(refusals::get, Collectors.joining(", ")))
                .entrySet()
                .stream()
                .map(entry -> entry.getValue() + ": " + entry.getKey())
                .sorted()
                .collect(Collectors.joining("; "));
    }

    /** Leaves out the client's port, which is new for each connection. */
    String destination() {
        return accepted
                ? "from " + peer.substring(0, Math.max(0, peer.lastIndexOf(':'))) + " to " + local
                : "to " + peer;
    }
}
