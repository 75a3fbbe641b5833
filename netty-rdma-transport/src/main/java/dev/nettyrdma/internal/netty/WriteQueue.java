package dev.nettyrdma.internal.netty;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelProgressivePromise;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultMessageSizeEstimator;
import io.netty.channel.FileRegion;
import io.netty.util.ReferenceCountUtil;
import java.nio.channels.WritableByteChannel;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/**
 * A channel's flushed writes, oldest first: Netty's outbound buffer, with a slot for one small write in front of it.
 *
 * <p>The slot saves the buffer's bookkeeping, which costs more than sending a small message. It is used only while the
 * buffer is empty, and {@link #spill} moves its write into the buffer before anything could notice the difference.
 */
public final class WriteQueue {
    private static final int MAX_SLOT_BYTES = 1024;

    /** Looks at one flushed {@link ByteBuf} or {@link FileRegion}, and returns whether to go on to the next. */
    public interface Visitor extends ChannelOutboundBuffer.MessageProcessor {}

    private final Channel channel;
    private final Channel.Unsafe unsafe;
    /** Kept here because {@code unsafe} forgets it when a close begins. */
    private final ChannelOutboundBuffer buffer;

    private @Nullable ByteBuf slot;
    private @Nullable ChannelPromise slotPromise;
    private boolean slotFlushed;
    /** The progress that the oldest write had made on another lane. */
    private long progressBase;

    /** {@code unsafe} is Netty's own implementation, of a channel that is still open. */
    public WriteQueue(Channel channel, Channel.Unsafe unsafe) {
        this.channel = channel;
        this.unsafe = unsafe;
        buffer = unsafe.outboundBuffer();
    }

    public void add(Object message, ChannelPromise promise) {
        if (slot == null && message instanceof ByteBuf bytes && fitsSlot(bytes, promise)) {
            slot = bytes;
            slotPromise = promise;
        } else {
            spill();
            unsafe.write(message, promise);
        }
    }

    /** A write that must be copied, reports progress or might change writability needs Netty's bookkeeping. */
    private boolean fitsSlot(ByteBuf bytes, ChannelPromise promise) {
        return bytes.readableBytes() <= MAX_SLOT_BYTES
                && bytes.isDirect()
                && !(promise instanceof ChannelProgressivePromise)
                && unsafe.outboundBuffer() != null
                && buffer.totalPendingWriteBytes() == 0
                && buffer.isEmpty()
                && buffer.bytesBeforeUnwritable() > 2 * MAX_SLOT_BYTES
                && channel.config().getMessageSizeEstimator() == DefaultMessageSizeEstimator.DEFAULT
                && channel.isActive();
    }

    /** Flushes the write in the slot and returns true, if there is one. {@link #spillIfFlushed} must follow. */
    public boolean flushSlot() {
        slotFlushed = slotPromise != null && slotPromise.setUncancellable();
        return slotFlushed;
    }

    /** Moves the slot's write into Netty's buffer. That can change writability, and a handler may then write again. */
    public void spill() {
        for (ByteBuf bytes = slot; bytes != null; bytes = slot) {
            boolean flushed = slotFlushed;
            unsafe.write(bytes, clearSlot());
            if (flushed) {
                buffer.addFlush();
            }
        }
    }

    public void spillIfFlushed() {
        if (slotFlushed) {
            spill();
        }
    }

    boolean isSlotUsed() {
        return slot != null;
    }

    private ChannelPromise clearSlot() {
        ChannelPromise promise = Objects.requireNonNull(slotPromise);
        slot = null;
        slotPromise = null;
        slotFlushed = false;
        return promise;
    }

    public int size() {
        return slotFlushed ? 1 : buffer.size();
    }

    public boolean isEmpty() {
        return size() == 0;
    }

    /** Returns the oldest write. One that was cancelled is {@link Unpooled#EMPTY_BUFFER}. */
    public @Nullable Object current() {
        return slotFlushed ? slot : buffer.current();
    }

    /** Returns the only write, if it has a void promise, so that nobody can tell when it completes. */
    public @Nullable ByteBuf singleVoidWrite() {
        return slotFlushed && slotPromise != null && slotPromise.isVoid() ? slot : null;
    }

    /** Whether the writes are fewer than {@code bytes}, and the channel is writable. */
    public boolean isBelow(long bytes) {
        return slotFlushed ? MAX_SLOT_BYTES < bytes : buffer.totalPendingWriteBytes() < bytes && buffer.isWritable();
    }

    /** Visits the writes that were not cancelled. The visitor must run no user code. */
    public void forEach(Visitor visitor) throws Exception {
        if (slotFlushed) {
            visitor.processMessage(slot);
        } else {
            buffer.forEachFlushedMessage(visitor);
        }
    }

    /** Returns how many bytes of the oldest write have been reported as sent. */
    public long progress() {
        return slotFlushed ? 0 : buffer.currentProgress() - progressBase;
    }

    /** Raises {@link #progress()} to {@code bytes}, and returns whether that may have run a listener. */
    public boolean progressTo(long bytes) {
        if (slotFlushed || bytes <= progress()) {
            return false;
        }
        buffer.progress(bytes - progress());
        return true;
    }

    /** Makes {@link #progress()} count from here, for a new writer that sees only the rest of the oldest write. */
    public void restartProgress() {
        progressBase += progress();
    }

    /** Releases the oldest write and completes its promise, which runs listeners. */
    public void remove() {
        if (slotFlushed) {
            ByteBuf bytes = slot;
            ChannelPromise promise = clearSlot();
            ReferenceCountUtil.safeRelease(bytes);
            promise.trySuccess();
        } else {
            progressBase = 0;
            buffer.remove();
        }
    }

    /** Fails the flushed writes with {@code cause} and the others with {@code closeCause}, as Netty's close does. */
    public void failAll(Throwable cause, Throwable closeCause) {
        if (!buffer.isWritable()) {
            // Or emptying the buffer would tell the pipeline that a closed channel is writable.
            buffer.setUserDefinedWritability(1, false);
        }
        while (buffer.remove(cause)) {}
        buffer.addFlush();
        while (buffer.remove(closeCause)) {}
    }

    /**
     * Calls {@code transferTo} once, with the thread's interrupt flag cleared. A set flag would make the JDK close the
     * region's file, whereas epoll's {@code sendfile} ignores it.
     */
    public static long transfer(FileRegion region, WritableByteChannel target) throws Exception {
        return uninterrupted(() -> region.transferTo(target, region.transferred()));
    }

    static long uninterrupted(Callable<Long> fileAccess) throws Exception {
        boolean interrupted = Thread.interrupted();
        try {
            return fileAccess.call();
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
