package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.NotYetConnectedException;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/**
 * A bare TCP socket, for a peer that is an ordinary program or has not yet shown that it is none. It behaves as Netty's
 * epoll channel does.
 */
public final class PlainConnection implements ByteStream {
    private static final int MAX_WRITES_PER_FLUSH = 16;
    private static final int MAX_READS_AHEAD_PER_EVENT = 64;
    /** Enough to fill the kernel's send buffer, but not for a listener that never stops writing. */
    private static final int MAX_CLOSING_WRITES = 4096;
    /** With SO_LINGER set, close(2) blocks until the peer has the last bytes or the time is up. */
    private static final Executor LINGER_THREADS = Executors.newCachedThreadPool(
            Thread.ofPlatform().daemon().name("netty-rdma-linger-", 1).factory());

    private final NativeSocket socket;
    private final PlainReader reader;

    private @Nullable Attachment on;
    private boolean inputEnded;
    private boolean inputShutdown;
    private boolean hungUp;
    private long reads;
    private long writtenBytes;
    private boolean writing;
    private boolean writeBlocked;
    private boolean writesHeld;
    private boolean outputEnded;
    /** What the kernel has yet to take of a marker. */
    private @Nullable ByteBuffer marker;

    public PlainConnection(NativeSocket socket, BufferBudget budget) {
        this.socket = socket;
        reader = new PlainReader(socket, budget.backlogs);
    }

    /** Begins to connect with TCP Fast Open, and returns how many of the bytes were sent. */
    public static int sendWithSyn(NativeSocket socket, ByteBuf bytes, InetSocketAddress to, Loop loop)
            throws IOException {
        long scratch = Scratch.of(loop).out;
        int count = Math.min(bytes.readableBytes(), Scratch.BYTES);
        Buffers.copy(bytes, bytes.readerIndex(), scratch, count);
        return socket.sendTo(scratch, count, to, true);
    }

    @Override
    public Lane lane() {
        return Lane.PLAIN;
    }

    @Override
    public void attach(Loop loop, StreamListener listener, WriteQueue writes) {
        Attachment attachment = new Attachment(loop, listener, writes);
        on = attachment;
        attachment.counters.increment(Counter.CONNECTIONS);
        loop.defer(attachment.task);
        listener.onSetupDone(null);
    }

    @Override
    public void detach() {
        if (on != null) {
            on.close();
            on = null;
        }
    }

    private void onReady(int events) {
        hungUp |= (events & Selector.HANG_UP) != 0 && isHungUpForSure();
        if ((events & (Selector.WRITE | Selector.HANG_UP)) != 0) {
            writeBlocked = false;
            write();
        }
        if ((events & ~Selector.WRITE) != 0) {
            boolean filtered = !reader.filter().isIdle();
            readAhead();
            // A marker alone starts no read loop, since epoll would fire nothing.
            if (!filtered || reader.hasNews() || hungUp) {
                deliver();
            }
        }
        updateInterest();
    }

    private void deliver() {
        if (on != null && !inputEnded) {
            long readsBefore = reads;
            boolean drains = on.listener.drainsOnHangUp();
            on.listener.onReadable();
            // A channel that does not read after a hang-up never will, and epoll would report it for ever.
            if (hungUp && drains && reads == readsBefore) {
                endInput();
            }
        }
    }

    private void endInput() {
        inputEnded = true;
        reader.discard();
    }

    /**
     * In the turn in which the socket was attached, an event may be meant for the last user of its descriptor number.
     */
    private boolean isHungUpForSure() {
        return on != null && on.loop.turn() != on.turn;
    }

    private void process() {
        if (reader.hasNews() || hungUp) {
            deliver();
        }
        write();
        updateInterest();
    }

    private void wake() {
        if (on != null) {
            on.loop.defer(on.task);
        }
    }

    private void updateInterest() {
        Attachment attachment = on;
        if (attachment == null) {
            return;
        }
        boolean drains = !inputEnded && attachment.listener.drainsOnHangUp();
        boolean reading = (!inputEnded && attachment.listener.wantsToRead()) || (drains && hungUp);
        if (reading && (reader.hasNews() || inputShutdown)) {
            wake();
        }
        int events = (reading || reader.wantsToReadAhead() ? Selector.READ : 0) | (drains ? Selector.HANG_UP : 0);
        try {
            attachment.interest(events | (writeBlocked ? Selector.WRITE : 0));
        } catch (IOException e) {
            attachment.listener.onWriteFailed(e);
        }
    }

    @Override
    public void flush() {
        write();
    }

    private void write() {
        if (!writing && !writeBlocked) {
            write(MAX_WRITES_PER_FLUSH);
        }
    }

    @Override
    public void finishWrites() {
        writeBlocked = false;
        write(MAX_CLOSING_WRITES + (on == null ? 0 : on.writes.size()));
    }

    private void write(int maxWrites) {
        Attachment attachment = on;
        if (attachment == null) {
            return;
        }
        if (!writeMarker(attachment)) {
            updateInterest();
            return;
        }
        if (outputEnded) {
            return;
        }
        boolean wasWriting = writing;
        writing = true;
        try {
            for (int writes = 0;
                    !attachment.writes.isEmpty() && !writeBlocked && !writesHeld && on == attachment;
                    writes++) {
                if (writes == maxWrites) {
                    attachment.loop.defer(attachment.task);
                    return;
                }
                writeBlocked = !attachment.writer.writeSome();
            }
            if (writeBlocked && on == attachment) {
                updateInterest();
            }
        } catch (Throwable e) {
            outputEnded = true;
            attachment.listener.onWriteFailed(e);
        } finally {
            writing = wasWriting;
        }
    }

    /** Returns whether no marker is left to write. */
    private boolean writeMarker(Attachment attachment) {
        if (marker == null) {
            return true;
        }
        try {
            Mem.copy(marker.array(), marker.position(), attachment.scratch.out, marker.remaining());
            marker.position(marker.position() + socket.write(attachment.scratch.out, marker.remaining()));
            socket.push();
            marker = marker.hasRemaining() ? marker : null;
        } catch (IOException e) {
            marker = null;
            // This write has used up the socket's error, which the application must still get after the last bytes.
            reader.onWriteFailed(e);
        }
        writeBlocked = marker != null;
        return marker == null;
    }

    @Override
    public void readInterestChanged() {
        updateInterest();
    }

    @Override
    public boolean isReadable() {
        return !inputEnded && on != null;
    }

    @Override
    public boolean isHungUp() {
        return hungUp;
    }

    @Override
    public int read(ByteBuf into) throws IOException {
        Attachment attachment = Objects.requireNonNull(on);
        reads++;
        int count;
        try {
            count = reader.read(into, attachment.scratch);
        } catch (IOException e) {
            endInput();
            throw e;
        }
        if (count > 0) {
            countRead(attachment.counters, count);
        } else if (count < 0 || inputShutdown) {
            endInput();
            return -1;
        }
        return count;
    }

    public static void countRead(Counters counters, int bytes) {
        counters.increment(Counter.MESSAGES_RECEIVED);
        counters.add(Counter.BYTES_RECEIVED, bytes);
        counters.add(Counter.COPIED_BYTES_RECEIVED, bytes);
    }

    @Override
    public void shutdownInput() throws IOException {
        socket.shutdown(true, false);
    }

    @Override
    public void shutdownOutput() throws IOException {
        endWrites();
        updateInterest();
        try {
            socket.shutdown(false, true);
        } catch (NotYetConnectedException e) {
            // The peer has reset the connection, so there is nothing left to shut down.
        }
    }

    /** The kernel sends the rest, so a close waits only if the user has asked for that. */
    @Override
    public boolean mustLinger(int soLinger) {
        return soLinger > 0;
    }

    @Override
    public void close(int soLinger, Runnable done) {
        Loop loop = Objects.requireNonNull(on).loop;
        detach();
        reader.discard();
        loop.hold();
        LINGER_THREADS.execute(() -> {
            socket.close(soLinger);
            loop.execute(() -> {
                loop.release();
                done.run();
            });
        });
    }

    @Override
    public void abort(boolean reset) {
        detach();
        reader.discard();
        socket.close(reset ? 0 : -1);
    }

    // For leaving the bare socket in mid-stream. None of these runs user code.

    public PlainReader reader() {
        return reader;
    }

    /** Returns how many of the application's bytes the kernel has taken. */
    public long writtenBytes() {
        return writtenBytes;
    }

    /** Counts bytes that went out with the connect. */
    public void onWritten(long bytes) {
        writtenBytes += bytes;
    }

    /** Reads what has come, if a marker is expected. */
    public void readAhead() {
        for (int i = 0; i < MAX_READS_AHEAD_PER_EVENT && on != null && reader.wantsToReadAhead(); i++) {
            if (!reader.readAhead(on.scratch)) {
                break;
            }
        }
    }

    /** Looks at the reader and the writes again, after the current call. */
    public void refresh() {
        wake();
    }

    /** Takes the bytes that could start a marker for the application's. */
    public void releaseKeptBytes() {
        reader.filter().release();
        wake();
    }

    /** Makes the application's writes wait, or lets them go on. */
    public void holdWrites(boolean hold) {
        writesHeld = hold;
        wake();
    }

    /** Holds the writes, and sends these bytes after those that the kernel has taken. */
    public void sendMarker(byte[] bytes) {
        holdWrites(true);
        marker = ByteBuffer.wrap(bytes);
        if (on != null) {
            writeMarker(on);
        }
    }

    /** Fails the input, behind the bytes that are held. */
    public void failInput(IOException cause) {
        reader.end(cause);
        hungUp = true;
        wake();
    }

    /** Acts as {@link #shutdownInput} does, but leaves the socket able to bring a marker. */
    public void endReads() {
        inputShutdown = true;
        hungUp = true;
        wake();
    }

    /** Takes no more writes, and leaves it to {@link #shutdownOutput} to tell the peer. */
    public void endWrites() {
        outputEnded = true;
        writeBlocked = false;
        wake();
    }

    /** What ties the connection to one loop. */
    private final class Attachment {
        final Loop loop;
        final StreamListener listener;
        final Counters counters;
        final Scratch scratch;
        final WriteQueue writes;
        final PlainWriter writer;
        final Task task = new Task(PlainConnection.this::process);
        final long turn;
        private Selector.@Nullable Watch watch;

        Attachment(Loop loop, StreamListener listener, WriteQueue writes) {
            this.loop = loop;
            this.listener = listener;
            counters = loop.stats().of(Lane.PLAIN, Counters.NO_DEVICE);
            scratch = Scratch.of(loop);
            this.writes = writes;
            writer = new PlainWriter(socket, writes, counters, scratch, PlainConnection.this::onWritten);
            turn = loop.turn();
        }

        void interest(int events) throws IOException {
            if (watch == null) {
                watch = loop.watch(socket.fd(), PlainConnection.this::onReady);
            }
            watch.interest(events);
        }

        void close() {
            counters.add(Counter.CONNECTIONS, -1);
            task.cancel();
            if (watch != null) {
                watch.close();
            }
        }
    }
}
