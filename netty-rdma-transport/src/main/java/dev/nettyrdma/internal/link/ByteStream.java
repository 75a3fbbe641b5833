package dev.nettyrdma.internal.link;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.netty.WriteQueue;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * A connected socket, as a channel sees it: a {@code Connection} on one of our lanes, or a bare TCP socket. Only the
 * thread of the loop that it is attached to may call it.
 */
public interface ByteStream {
    /** Thread-safe. */
    Lane lane();

    /** Starts or resumes work on a loop. {@link StreamListener#onSetupDone} follows. */
    void attach(Loop loop, StreamListener listener, WriteQueue writes);

    /** Leaves the loop, keeping the stream for the next {@link #attach}. */
    void detach();

    /** Sends the flushed writes, now or when there is room, and completes their promises. */
    void flush();

    /** Whether a direct buffer of this size might be sent from where it lies, without a copy. */
    default boolean mayUseZeroCopy(int bytes) {
        return false;
    }

    /** {@link StreamListener#wantsToRead} may have changed. */
    void readInterestChanged();

    /** Whether {@link #read} may do anything but return 0. */
    boolean isReadable();

    /** Whether the input has ended or failed, so that even a paused application must read to the end (EPOLLRDHUP). */
    boolean isHungUp();

    /** Returns the next bytes if they are in a buffer already. If not, {@link #read} has them. */
    default @Nullable ByteBuf pollBuffer() {
        return null;
    }

    /** Appends to the buffer, and returns the count: 0 if there is nothing now, and -1 at a clean end. */
    int read(ByteBuf into) throws IOException;

    /** Stops receiving. What has arrived can still be read, and the end of the stream follows it. */
    void shutdownInput() throws IOException;

    /**
     * The first step of a close or a shutdown: takes all the flushed writes that a socket's send buffer would, and
     * completes their promises. Listeners may write more, or close the channel.
     */
    void finishWrites();

    /**
     * Runs {@code action}, usually at once, when the writes that are left after {@link #finishWrites} may be failed.
     */
    default void afterWrites(Runnable action) {
        action.run();
    }

    /** Ends the output, after {@link #finishWrites} or a write that failed. */
    void shutdownOutput() throws IOException;

    /** Whether a close resets the connection. {@code soLinger} is the option's value in seconds, or -1. */
    default boolean isResetOnClose(int soLinger) {
        return soLinger == 0;
    }

    /** Whether a close that is no reset has to wait for the peer. */
    boolean mustLinger(int soLinger);

    /** Closes a stream that {@link #mustLinger}, and calls back when the wait is over. It releases itself. */
    void close(int soLinger, Runnable done);

    /** Releases everything now. Unless the stream is attached, any thread may call it. */
    void abort(boolean reset);

    /** Returns why nothing more can be sent, if the connection is gone. */
    default @Nullable IOException writeFailure() {
        return null;
    }
}
