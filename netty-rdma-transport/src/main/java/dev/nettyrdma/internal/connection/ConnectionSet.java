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
            connection.exitDrain.begin();
        }
    }

    void remove(Connection connection) {
        connections.remove(connection);
    }

    List<ExitDrain> exitDrains() {
        return connections.stream().map(connection -> connection.exitDrain).toList();
    }

    public boolean isEmpty() {
        return connections.isEmpty();
    }

    void beginExit() {
        if (!exiting) {
            exiting = true;
            connections.forEach(connection -> connection.exitDrain.begin());
        }
    }

    /** Releases the connections that have outlived their channels. */
    @Override
    public void close() {
        List.copyOf(connections).forEach(connection -> connection.abort(false));
    }
}
