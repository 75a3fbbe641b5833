package dev.nettyrdma.internal.link;

import io.netty.buffer.ByteBuf;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A channel, as its {@link ByteStream} sees it. The methods named "on" run user code, which may do anything. */
public interface StreamListener {
    boolean wantsToRead();

    /** Returns an empty buffer for inbound bytes, of the size and kind that the channel's configuration asks for. */
    ByteBuf allocate();

    /** The channel may become active; or, with a cause, the connection ended before that. */
    void onSettled(@Nullable IOException failure);

    /** There are bytes to read, or the inbound stream has ended. */
    void onReadable();

    /** The flushed writes that remain cannot be sent. */
    void onWriteFailed(Throwable cause);

    void onEvent(Object event);
}
