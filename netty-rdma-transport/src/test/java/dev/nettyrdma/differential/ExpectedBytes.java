package dev.nettyrdma.differential;

import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** One direction of a connection: what the writer wrote, and how much of it the reader has had. Thread-safe. */
final class ExpectedBytes {
    /** A write is not queued if the output had ended, and then fails at once. */
    private record Part(ByteBuffer unread, ChannelPromise promise, boolean queued) {}

    private final List<Part> parts = new ArrayList<>();
    private int flushCalledParts;
    private int flushedParts;
    private int reading;
    private long received;

    synchronized void written(ByteBuffer content, ChannelPromise promise, boolean queued) {
        parts.add(new Part(content, promise, queued));
    }

    /** Everything written so far has left. Writes with a void promise have no other way to show it. */
    synchronized void flushed() {
        flushedParts = parts.size();
    }

    /** The bytes that the writer knows to have left. The reader may get more: a part of the writes that failed. */
    synchronized long sent() {
        long sum = 0;
        long sent = 0;
        for (int i = 0; i < parts.size(); i++) {
            Part part = parts.get(i);
            sum += part.promise.isCancelled() ? 0 : part.unread.limit();
            if (i < flushedParts || part.promise.isSuccess()) {
                sent = sum;
            }
        }
        return sent;
    }

    /** Returns how the outcome of this write, which has just completed, breaks the order of writes, or null. */
    synchronized String disorder(ChannelFuture completed) {
        String broken = null;
        for (Part part : parts) {
            if (part.promise == completed) {
                return part.queued && !completed.isCancelled() ? broken : null;
            } else if (part.promise.isVoid() || part.promise.isCancelled()) {
                continue;
            }
            if (!part.promise.isDone()) {
                broken = "completed before an earlier write";
            } else if (completed.isSuccess() && !part.promise.isSuccess()) {
                broken = "succeeded after an earlier write had failed";
            }
        }
        return null;
    }

    /** Marks what has been written as flushed by the application. */
    synchronized void flushCalled() {
        flushCalledParts = parts.size();
    }

    /** Whether a write that was flushed may be incomplete. */
    synchronized boolean hasWriteInFlight() {
        for (int i = flushCalledParts - 1; i >= flushedParts; i--) {
            if (!parts.get(i).promise.isCancelled()) {
                return !parts.get(i).promise.isDone();
            }
        }
        return false;
    }

    synchronized long received() {
        return received;
    }

    synchronized long unread() {
        return Math.max(0, sent() - received);
    }

    /** Returns whether these are the next bytes of the stream. */
    synchronized boolean receive(ByteBuffer bytes) {
        received += bytes.remaining();
        while (bytes.hasRemaining() && reading < parts.size()) {
            Part part = parts.get(reading);
            int length = part.promise.isCancelled() ? 0 : Math.min(bytes.remaining(), part.unread.remaining());
            if (length == 0) {
                reading++;
            } else if (!take(bytes, length).equals(take(part.unread, length))) {
                return false;
            }
        }
        return !bytes.hasRemaining();
    }

    private static ByteBuffer take(ByteBuffer buffer, int length) {
        ByteBuffer taken = buffer.slice(buffer.position(), length);
        buffer.position(buffer.position() + length);
        return taken;
    }
}
