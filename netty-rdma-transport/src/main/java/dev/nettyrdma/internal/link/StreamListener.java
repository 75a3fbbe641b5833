package dev.nettyrdma.internal.link;

import io.netty.buffer.ByteBuf;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A channel, as its {@link ByteStream} sees it. The methods named "on" run user code, which may do anything. */
public interface StreamListener {
    boolean wantsToRead();

    /** Whether a hang-up makes the channel read to the end even while it is paused, as on epoll. On NIO it does not. */
    default boolean drainsOnHangUp() {
        return true;
    }

    /**
     * Returns an empty buffer to receive into before the read loop runs, or null if the read loop must allocate it.
     *
     * @param first false if the buffer would wait behind another from this method
     */
    @Nullable
    ByteBuf newReceiveBuffer(boolean first);

    /** The channel may become active; or, with a cause, the connection ended before that. Repeats are ignored. */
    void onSetupDone(@Nullable IOException failure);

    /** There are bytes to read, or the input has ended. */
    void onReadable();

    /** The flushed writes that remain cannot be sent. */
    void onWriteFailed(Throwable cause);

    void onEvent(Object event);
}
