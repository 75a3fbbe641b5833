package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.loop.Loop;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The connections on one loop. Only the loop's thread changes the set, and any thread may walk it. */
public final class ConnectionSet implements AutoCloseable {
    private final Set<Connection> connections = ConcurrentHashMap.newKeySet();
    private boolean exiting;

    private ConnectionSet() {}

    public static ConnectionSet of(Loop loop) {
        return loop.local(ConnectionSet.class, _ -> new ConnectionSet());
    }

    void add(Connection connection) {
        connections.add(connection);
        if (exiting) {
            connection.beginExit();
        }
    }

    void remove(Connection connection) {
        connections.remove(connection);
    }

    Set<Connection> all() {
        return connections;
    }

    public boolean isEmpty() {
        return connections.isEmpty();
    }

    void beginExit() {
        if (!exiting) {
            exiting = true;
            connections.forEach(Connection::beginExit);
        }
    }

    /** Releases the connections that have outlived their channels. */
    @Override
    public void close() {
        List.copyOf(connections).forEach(connection -> connection.abort(false));
    }
}
