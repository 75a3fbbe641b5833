package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NativeSocket;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Reads a bare socket. While a marker is expected it reads ahead of the application, which may be paused, and holds
 * the bytes before the marker. Those can still be read when the socket has gone on to carry frames.
 */
public final class PlainReader {
    private static final int CHUNK_BYTES = 64 * 1024;
    /** Fewer are not worth a claim on the budget. */
    private static final int UNCLAIMED_BYTES = 4096;

    private final NativeSocket socket;
    private final BufferBudget.Pool budget;
    private final MarkerFilter filter = new MarkerFilter(this::hold);
    private final ArrayDeque<ByteBuffer> held = new ArrayDeque<>(1);

    private Runnable onProgress = () -> {};
    private long heldBytes;
    private long claimedBytes;
    private long limitBytes = Long.MAX_VALUE;
    private boolean discarding;
    private boolean ended;
    private @Nullable IOException failure;
    private @Nullable IOException resetCause;

    PlainReader(NativeSocket socket, BufferBudget.Pool budget) {
        this.socket = socket;
        this.budget = budget;
    }

    public MarkerFilter filter() {
        return filter;
    }

    /** Sets what is called when the filter has had news. It must run no user code. */
    public void onProgress(Runnable action) {
        onProgress = action;
    }

    /** Takes the first bytes of the stream, which were read before this reader was made. */
    public void start(byte[] first) throws ProtocolException {
        filter.accept(first);
    }

    /** Sets how much is held before the reading ahead waits for the application. */
    public void limit(long bytes) {
        limitBytes = bytes;
    }

    public long heldBytes() {
        return heldBytes;
    }

    /** Returns how many more bytes one connection may hold, out of the process's budget. */
    public long shareBytes() {
        return Math.max(CHUNK_BYTES, budget.freeBytes() / 8);
    }

    /** Whether the socket has ended or failed, although there may be bytes left to read. */
    public boolean hasEnded() {
        return ended;
    }

    boolean wantsToReadAhead() {
        return filter.isExpecting() && heldBytes < limitBytes;
    }

    /** Whether {@link #read} has something that no event will announce. */
    boolean hasNews() {
        return heldBytes > 0 || ended;
    }

    /** Reads once, if a marker is expected, and returns whether there may be more. */
    boolean readAhead(Scratch scratch) {
        if (!filter.isExpecting()) {
            return false;
        }
        int wanted = Math.min(filter.wantedBytes(), CHUNK_BYTES);
        try {
            int count = socket.read(scratch.in, wanted);
            if (count < 0) {
                end(null);
            } else if (count > 0) {
                byte[] bytes = new byte[count];
                Mem.copy(scratch.in, bytes, 0, count);
                filter.accept(bytes);
                onProgress.run();
            }
            return count == wanted;
        } catch (IOException e) {
            end(e);
        } catch (OutOfMemoryError e) {
            end(new IOException("no heap is left for received bytes; raise -Xmx", e));
        }
        return false;
    }

    /** Ends the input behind the bytes that are held, cleanly or with a failure. The first end counts. */
    void end(@Nullable IOException cause) {
        if (!ended) {
            ended = true;
            failure = cause != null ? cause : resetCause;
            filter.end();
            filter.resume();
            onProgress.run();
        }
    }

    /** A write has taken the socket's error. Unless the peer had ended cleanly before, the input ends with it. */
    void onWriteFailed(IOException cause) {
        resetCause = NativeSocket.isBrokenPipe(cause) ? null : cause;
    }

    /** As {@link ByteStream#read}. */
    int read(ByteBuf into, Scratch scratch) throws IOException {
        if (heldBytes == 0) {
            readAhead(scratch);
        }
        int count = heldBytes == 0 ? 0 : readHeld(into);
        if (!ended && filter.isIdle() && into.isWritable()) {
            try {
                int received = receive(into, scratch);
                if (received < 0) {
                    end(null);
                } else {
                    filter.skip(received);
                    count += received;
                }
            } catch (IOException e) {
                end(e);
            }
        }
        if (count == 0 && failure != null) {
            throw failure;
        }
        return count == 0 && ended ? -1 : count;
    }

    /** Appends held bytes to the buffer, and returns their count. */
    public int readHeld(ByteBuf into) {
        int start = into.writerIndex();
        for (ByteBuffer bytes; into.isWritable() && (bytes = held.peek()) != null; ) {
            int count = Math.min(bytes.remaining(), into.writableBytes());
            into.writeBytes(bytes.array(), bytes.arrayOffset() + bytes.position(), count);
            if (!bytes.position(bytes.position() + count).hasRemaining()) {
                held.remove();
            }
            account(-count);
        }
        return into.writerIndex() - start;
    }

    private int receive(ByteBuf buffer, Scratch scratch) throws IOException {
        if (buffer.hasMemoryAddress()) {
            int count = socket.read(buffer.memoryAddress() + buffer.writerIndex(), buffer.writableBytes());
            buffer.writerIndex(buffer.writerIndex() + Math.max(count, 0));
            return count;
        }
        int count = socket.read(scratch.in, Math.min(buffer.writableBytes(), Scratch.BYTES));
        if (count > 0) {
            Buffers.append(scratch.in, buffer, count);
        }
        return count;
    }

    /** The application will read no more. */
    public void discard() {
        discarding = true;
        held.clear();
        account(-heldBytes);
    }

    private void hold(ByteBuffer bytes) {
        if (!discarding) {
            held.add(bytes);
            account(bytes.remaining());
        }
    }

    private void account(long bytes) {
        heldBytes += bytes;
        claimedBytes = budget.changeClaim(claimedBytes, heldBytes > UNCLAIMED_BYTES ? heldBytes : 0);
    }
}
