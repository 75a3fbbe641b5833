package dev.nettyrdma.agent.channel;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelPromise;
import io.netty.channel.unix.FileDescriptor;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Epoll's {@code spliceTo}, by copying: the kernel cannot splice bytes that are not on the socket. */
final class Splices {
    private final Channel source;
    private final Queue<Splice> queue = new ConcurrentLinkedQueue<>();

    Splices(Channel source) {
        this.source = source;
        source.closeFuture().addListener(_ -> failAll());
    }

    /** Sends the next bytes to a channel or a descriptor, not up the pipeline. Thread-safe. */
    void add(Object target, int offset, int length, ChannelPromise promise) {
        if (offset < 0 || length < 0) {
            throw new IllegalArgumentException("offset: " + offset + ", len: " + length + " (expected: >= 0)");
        }
        queue.add(new Splice(target, offset, length, promise));
        if (!source.isOpen()) {
            failAll();
        }
    }

    /** Takes what the splices want from the buffer. Returns true, and releases it, if that was all of it. */
    boolean take(ByteBuf bytes) {
        for (Splice splice; bytes.isReadable() && (splice = queue.peek()) != null; ) {
            int count = Math.min(splice.remaining, bytes.readableBytes());
            // As in epoll, the largest length means until the channel closes.
            splice.remaining -= splice.remaining == Integer.MAX_VALUE ? 0 : count;
            if (splice.remaining == 0) {
                queue.remove();
            }
            if (splice.target instanceof Channel channel) {
                toChannel(splice, channel, bytes.readRetainedSlice(count));
            } else {
                toFile(splice, (FileDescriptor) splice.target, bytes.readSlice(count));
            }
        }
        if (bytes.isReadable()) {
            return false;
        }
        bytes.release();
        return true;
    }

    private void toChannel(Splice splice, Channel target, ByteBuf bytes) {
        boolean last = splice.remaining == 0;
        boolean paused = source.config().isAutoRead();
        source.config().setAutoRead(false);
        target.unsafe().write(bytes, target.newPromise().addListener(written -> {
            if (paused) {
                source.config().setAutoRead(true);
            }
            if (!written.isSuccess()) {
                fail(splice, written.cause());
            } else if (last) {
                splice.promise.trySuccess();
            }
        }));
        target.unsafe().flush();
    }

    private void toFile(Splice splice, FileDescriptor target, ByteBuf bytes) {
        // Netty's descriptor cannot write at an offset.
        try (FileChannel file =
                FileChannel.open(Path.of("/proc/self/fd/" + target.intValue()), StandardOpenOption.WRITE)) {
            while (bytes.isReadable()) {
                splice.offset += bytes.readBytes(file, splice.offset, bytes.readableBytes());
            }
            if (splice.remaining == 0) {
                splice.promise.trySuccess();
            }
        } catch (IOException e) {
            fail(splice, e);
        }
    }

    private void fail(Splice splice, Throwable cause) {
        queue.remove(splice);
        splice.promise.tryFailure(cause);
    }

    private void failAll() {
        queue.forEach(splice -> fail(splice, new ClosedChannelException()));
    }

    private static final class Splice {
        final Object target;
        final ChannelPromise promise;
        long offset;
        int remaining;

        Splice(Object target, int offset, int length, ChannelPromise promise) {
            this.target = target;
            this.offset = offset;
            this.remaining = length;
            this.promise = promise;
        }
    }
}
