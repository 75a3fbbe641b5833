package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.FileRegion;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;

/** Writes a channel's flushed messages to a bare socket. */
final class PlainWriter implements ChannelOutboundBuffer.MessageProcessor {
    /** From this size, a direct buffer is cheaper to send where it lies than to gather with others. */
    private static final int SEND_IN_PLACE_BYTES = 16 * 1024;
    /** The kernel often takes only a part, and the rest is then gathered again. */
    private static final int MAX_GATHER_BYTES = 64 * 1024;

    private final Socket socket;
    private long scratch;
    private int gathered;

    PlainWriter(Socket socket) {
        this.socket = socket;
    }

    /** Makes one attempt on the first messages, and returns false if the socket took nothing. Runs listeners. */
    boolean writeSome(ChannelOutboundBuffer buffer, Scratch memory, Counters counters) throws Exception {
        scratch = memory.freeOutput().address;
        if (buffer.current() instanceof FileRegion region) {
            return writeRegion(buffer, region, counters);
        }
        ByteBuf first = (ByteBuf) buffer.current();
        int written = 0;
        if (isSentInPlace(first)) {
            written = socket.sendAddress(first.memoryAddress(), first.readerIndex(), first.writerIndex());
        } else if (first.isReadable()) {
            gathered = 0;
            buffer.forEachFlushedMessage(this);
            written = socket.sendAddress(scratch, 0, gathered);
        }
        if (written == 0 && first.isReadable()) {
            return false;
        }
        count(counters, written);
        removeBytes(buffer, written, counters);
        return true;
    }

    @Override
    public boolean processMessage(Object message) {
        if (!(message instanceof ByteBuf bytes) || isSentInPlace(bytes)) {
            return false;
        }
        int count = Math.min(bytes.readableBytes(), MAX_GATHER_BYTES - gathered);
        if (count > 0) {
            Buffers.copy(bytes, bytes.readerIndex(), scratch + gathered, count);
            gathered += count;
        }
        return gathered < MAX_GATHER_BYTES;
    }

    /** A listener may close the channel, which empties the buffer. */
    private static void removeBytes(ChannelOutboundBuffer buffer, int written, Counters counters) {
        int left = written;
        while (buffer.current() instanceof ByteBuf bytes && (left > 0 || !bytes.isReadable())) {
            int count = Math.min(left, bytes.readableBytes());
            left -= count;
            boolean whole = count == bytes.readableBytes();
            if (!whole) {
                bytes.skipBytes(count);
            }
            if (count > 0) {
                buffer.progress(count);
            }
            if (whole && buffer.remove() && count > 0) {
                counters.increment(Counter.MESSAGES_SENT);
            }
        }
    }

    private boolean writeRegion(ChannelOutboundBuffer buffer, FileRegion region, Counters counters) throws IOException {
        if (region.transferred() < region.count()) {
            long written = region.transferTo(new RegionTarget(), region.transferred());
            if (written <= 0) {
                return false;
            }
            count(counters, written);
            buffer.progress(written);
        }
        if (region.transferred() >= region.count() && buffer.remove()) {
            counters.increment(Counter.MESSAGES_SENT);
        }
        return true;
    }

    private static boolean isSentInPlace(ByteBuf bytes) {
        return bytes.readableBytes() >= SEND_IN_PLACE_BYTES
                && bytes.isContiguous()
                && bytes.hasMemoryAddress()
                && !wrapsClosedArena(bytes);
    }

    /** Such a buffer still gives its address, which may be another's memory by now. The checked copy refuses it. */
    private static boolean wrapsClosedArena(ByteBuf bytes) {
        return bytes.alloc() instanceof UnpooledByteBufAllocator
                && !MemorySegment.ofBuffer(bytes.nioBuffer()).scope().isAlive();
    }

    private static void count(Counters counters, long bytes) {
        counters.add(Counter.BYTES_SENT, bytes);
        counters.add(Counter.COPIED_BYTES_SENT, bytes);
    }

    private final class RegionTarget implements WritableByteChannel {
        @Override
        public int write(ByteBuffer source) throws IOException {
            int count = Math.min(source.remaining(), MAX_GATHER_BYTES);
            Mem.copy(MemorySegment.ofBuffer(source), 0, scratch, count);
            int written = socket.sendAddress(scratch, 0, count);
            source.position(source.position() + written);
            return written;
        }

        @Override
        public boolean isOpen() {
            return socket.isOpen();
        }

        @Override
        public void close() {}
    }
}
