package dev.nettyrdma.agent.monitor;

import dev.nettyrdma.Lane;
import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;

/** The JFR events. Recordings are searched by these names: add, but never rename. */
@Category("netty-rdma")
@StackTrace(false)
abstract class LaneEvent extends Event {
    @Label("Local Address")
    String local = "";

    @Label("Peer")
    String peer = "";

    @Label("Lane")
    String lane = "";

    @Label("Reason")
    String reason = "";

    final void commit(ConnectionInfo connection, String laneName, String why) {
        local = connection.local();
        peer = connection.peer();
        lane = laneName;
        reason = why;
        commit();
    }

    @Name("dev.nettyrdma.LaneSwitch")
    @Label("Lane Switch")
    @Description("A connection has moved onto this lane")
    static final class Switch extends LaneEvent {
        @Label("Previous Lane")
        String previousLane = "";

        @Label("Device")
        String device = "";

        static void emit(ConnectionInfo connection, Lane from, String reason) {
            Switch event = new Switch();
            event.previousLane = from.name();
            event.device = connection.device();
            event.commit(connection, connection.lane(), reason);
        }
    }

    @Name("dev.nettyrdma.LaneRefusal")
    @Label("Lane Refusal")
    @Description("A connection could not have this lane")
    static final class Refusal extends LaneEvent {
        static void emit(ConnectionInfo connection, Lane lane, String reason) {
            new Refusal().commit(connection, lane.name(), reason);
        }
    }

    @Name("dev.nettyrdma.LaneFailure")
    @Label("Lane Failure")
    @Description("The lane that a connection was on has failed, or the connection has failed on it")
    static final class Failure extends LaneEvent {
        static void emit(ConnectionInfo connection, Lane lane, String reason) {
            new Failure().commit(connection, lane.name(), reason);
        }
    }
}
