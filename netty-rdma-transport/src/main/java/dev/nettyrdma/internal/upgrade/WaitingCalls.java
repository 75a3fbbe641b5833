package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.connection.Connection;
import java.util.ArrayDeque;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The application's calls that need our protocol, and were made before it is known whether the stream will have it. */
final class WaitingCalls {
    private record Call(Consumer<Connection> action, Consumer<Throwable> refused) {}

    private final ArrayDeque<Call> calls = new ArrayDeque<>(0);

    void add(Consumer<Connection> action, Consumer<Throwable> refused) {
        calls.add(new Call(action, refused));
    }

    boolean isEmpty() {
        return calls.isEmpty();
    }

    void run(Connection connection) {
        for (Call call = calls.poll(); call != null; call = calls.poll()) {
            call.action.accept(connection);
        }
    }

    void refuse(Supplier<Throwable> cause) {
        for (Call call = calls.poll(); call != null; call = calls.poll()) {
            call.refused.accept(cause.get());
        }
    }
}
