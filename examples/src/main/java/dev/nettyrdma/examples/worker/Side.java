package dev.nettyrdma.examples.worker;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/** What a {@link Worker} keeps from one call to the next. */
public final class Side implements AutoCloseable {
    private final Deque<AutoCloseable> owned = new ArrayDeque<>();

    Side() {}

    public <T extends AutoCloseable> T own(T resource) {
        owned.push(resource);
        return resource;
    }

    public Node open(Transport transport, List<Lane> lanes, int loops) throws IOException {
        return own(new Node(transport, lanes, loops));
    }

    /** The newest resource of a type. */
    public <T> T last(Class<T> type) {
        return type.cast(owned.stream().filter(type::isInstance).findFirst().orElseThrow());
    }

    public Node node() {
        return last(Node.class);
    }

    /** Closes everything, newest first. */
    @Override
    public void close() throws IOException {
        while (!owned.isEmpty()) {
            try {
                owned.pop().close();
            } catch (Exception e) {
                throw new IOException("cannot clean up", e);
            }
        }
    }
}
