package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import java.io.IOException;
import java.net.InetAddress;

/** A connected, non-blocking stream socket. */
public interface StreamSocket {
    /** Returns the bytes read: 0 if there are none now, -1 at the end. */
    int read(long address, int length) throws IOException;

    /** Returns the bytes written, which may be 0. */
    int write(long address, int length) throws IOException;

    /** As {@link #write}, from an array of {@code struct iovec}. */
    int writeGathered(long vectors, int count) throws IOException;

    Selector.Watch watch(Loop loop, Selector.Listener listener) throws IOException;

    InetAddress localAddress();

    InetAddress remoteAddress();

    /** With {@code reset}, the peer sees a TCP reset. */
    void close(boolean reset);
}
