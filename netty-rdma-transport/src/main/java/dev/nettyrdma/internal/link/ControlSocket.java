package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.loop.Loop;
import java.io.IOException;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/**
 * The wireup socket, which carries control frames for the life of a connection and is also the TCP lane. What it has
 * taken arrives unless the connection ends, so nothing sent on it is kept.
 */
public interface ControlSocket extends FrameSink {
    int MAX_CONTROL_BYTES = 8192;

    void attach(Loop loop, Listener listener) throws IOException;

    void detach();

    InetAddress localAddress();

    InetAddress remoteAddress();

    /** Like {@link #claim()}, for a payload of up to {@link #MAX_CONTROL_BYTES}; it is never refused. */
    long claimControl();

    /** Commits the claimed frame, whose payload lies elsewhere, and flushes. The payload is not needed afterwards. */
    void commitFrom(long payload, int payloadBytes);

    /** Reads what has arrived and sends what waits, without waiting for the loop to notice either. */
    void poll();

    /** On a server, after the hello: what the client's own account of its place shows. */
    default Origin origin() {
        return Origin.UNKNOWN;
    }

    /** The stream is busy on a link. The socket must then not look idle to a middlebox. Cheap, and safe in a poll. */
    default void onTrafficElsewhere() {}

    /** Closes the socket; with {@code reset}, so that the peer sees a TCP reset. */
    void close(boolean reset);

    /**
     * Where a client is, as far as that decides lanes.
     *
     * @param proxy why the stream must stay on the socket if it can, or null
     * @param sharesDirectory whether shared memory is worth trying although the network namespaces differ
     */
    record Origin(@Nullable String proxy, boolean sharesDirectory) {
        public static final Origin UNKNOWN = new Origin(null, false);
    }

    /** Hears from the socket. No call runs a user's code. */
    interface Listener {
        /** As {@link LinkOwner#onFrame}. A long sequenced frame may come as several. */
        void onSocketFrame(long frame, int length);

        void onSocketWritable();

        /** Nothing more will arrive. {@code cause} is null if the peer just closed. */
        void onSocketEnd(@Nullable IOException cause);
    }
}
