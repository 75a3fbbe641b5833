package dev.nettyrdma.agent.monitor;

import java.util.List;
import java.util.Map;

/** The agent in JMX. Monitoring systems depend on these names: add, but never rename. */
public interface AgentMXBean {
    String NAME = "dev.nettyrdma:type=Agent";

    /** Returns the open connections that the agent has converted. */
    List<ConnectionInfo> getConnections();

    /** Returns the number of open connections on each lane. */
    Map<String, Long> getConnectionsByLane();

    /** Returns the payload that each lane has sent since the process started. */
    Map<String, Long> getBytesSentByLane();

    /** Returns the payload that each lane has received since the process started. */
    Map<String, Long> getBytesReceivedByLane();

    /** Returns the rails on each adapter that the process has used. */
    List<RailInfo> getRails();

    /** Returns what the agent has left alone, and why. */
    List<String> getNotices();
}
