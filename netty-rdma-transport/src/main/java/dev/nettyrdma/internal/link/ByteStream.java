package dev.nettyrdma.internal.link;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.loop.Loop;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelOutboundBuffer;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A byte stream, as a channel sees it. Only the thread of the loop it is attached to may call it. */
public interface ByteStream {
    /** Whether and how the inbound stream has ended, once everything before the end is read. */
    enum Input {
        OPEN,
        ENDED,
        FAILED
    }

    /** Thread-safe. */
    Lane lane();

    /** Starts or resumes work on a loop. {@link StreamListener#onSettled} follows the first time. */
    void attach(Loop loop, StreamListener application);

    /** Leaves the loop, keeping the stream for the next {@link #attach}. */
    void detach();

    /** Takes flushed writes, now or later, and completes their promises. */
    void flush(ChannelOutboundBuffer buffer);

    /** The application wants to read, or no longer does: see {@link StreamListener#wantsToRead}. */
    void readInterestChanged();

    /** Whether {@link #read} may return something. */
    boolean isReadable();

    /** Whether the peer is gone, so that what it sent must be read even by a paused application. */
    boolean mustDrain();

    /** Returns the next bytes, or null if there are none now. */
    @Nullable
    ByteBuf read();

    Input input();

    /** Returns why {@link #input()} is {@link Input#FAILED}. */
    IOException failure();

    /** Stops receiving. What has arrived can still be read, and the end of the stream follows it. */
    void shutdownInput() throws IOException;

    /** Takes the flushed writes that it can, ends the stream, and calls back when it is done with the buffer. */
    void shutdownOutput(Runnable done) throws IOException;

    /** As {@link #shutdownOutput}, but calls back, and lets go of everything, once the peer is sure of every byte. */
    void close(long lingerNs, Runnable done);

    /** Lets go of everything now. Unless the connection is attached, any thread may call it. */
    void abort(boolean reset);
}
