package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.NotYetConnectedException;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/** A bare TCP socket, for a peer that is an ordinary program. It behaves as Netty's epoll channel does. */
public final class PlainConnection implements ByteStream {
    private static final int MAX_WRITES_PER_FLUSH = 16;
    /** Enough to fill the kernel's send buffer, but not for a listener that never stops writing. */
    private static final int MAX_CLOSING_WRITES = 4096;
    /** With SO_LINGER set, close(2) blocks until the peer has the last bytes or the time is up. */
    private static final Executor LINGER_THREADS = Executors.newCachedThreadPool(
            Thread.ofPlatform().daemon().name("netty-rdma-linger-", 1).factory());

    private final NativeSocket socket;
    private final long prefixTimeoutNs;
    private final Timer prefixTimer = new Timer(this::stopDetecting);
    /** Set while the peer, taken for an ordinary one because it was silent, may yet send a hello. */
    private @Nullable ProtocolDetector detector;
    /** Bytes that were read to tell what the peer is. */
    private ByteBuffer prefix;

    private @Nullable Attachment on;
    private boolean inputEnded;
    private boolean hungUp;
    private long reads;
    private boolean writing;
    private boolean writeBlocked;
    private boolean outputEnded;

    private PlainConnection(
            NativeSocket socket, byte[] prefix, @Nullable ProtocolDetector detector, long prefixTimeoutNs) {
        this.socket = socket;
        this.prefix = ByteBuffer.wrap(prefix);
        this.detector = detector;
        this.prefixTimeoutNs = prefixTimeoutNs;
    }

    /** Takes over a socket whose stream starts with {@code prefix}. */
    public static PlainConnection of(NativeSocket socket, byte[] prefix) {
        return new PlainConnection(socket, prefix, null, 0);
    }

    /** Takes over an accepted socket that has sent nothing. Bytes that could start a hello wait up to the timeout. */
    public static PlainConnection ofSilent(NativeSocket socket, long prefixTimeoutNs) {
        return new PlainConnection(socket, new byte[0], new ProtocolDetector(socket), prefixTimeoutNs);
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
        prefixTimer.cancel();
    }

    private void onReady(int events) {
        hungUp |= (events & Selector.HANG_UP) != 0 && isHungUpForSure();
        if ((events & (Selector.WRITE | Selector.HANG_UP)) != 0) {
            writeBlocked = false;
            write();
        }
        if (on != null && (events & ~Selector.WRITE) != 0) {
            long readsBefore = reads;
            on.listener.onReadable();
            // A channel that does not read after a hang-up never will, and epoll would report it for ever.
            inputEnded |= hungUp && reads == readsBefore;
        }
        updateInterest();
    }

    /**
     * In the turn in which the socket was attached, an event may be meant for the last user of its descriptor number.
     */
    private boolean isHungUpForSure() {
        return on != null && on.loop.turn() != on.turn;
    }

    private void process() {
        if (on != null && isReadable() && (prefix.hasRemaining() || hungUp)) {
            on.listener.onReadable();
        }
        write();
        updateInterest();
    }

    private void updateInterest() {
        Attachment attachment = on;
        if (attachment == null) {
            return;
        }
        boolean reading = !inputEnded && (attachment.listener.wantsToRead() || hungUp);
        if (reading && prefix.hasRemaining()) {
            attachment.loop.defer(attachment.task);
        }
        int events = (reading ? Selector.READ : 0) | (!inputEnded ? Selector.HANG_UP : 0);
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
        if (attachment == null || outputEnded) {
            return;
        }
        boolean wasWriting = writing;
        writing = true;
        try {
            for (int writes = 0; !attachment.writes.isEmpty() && !writeBlocked && on == attachment; writes++) {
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
        int start = into.writerIndex();
        int count;
        try {
            if (detector != null && !isPlain(detector, attachment.loop)) {
                return 0;
            }
            while (prefix.hasRemaining() && into.isWritable()) {
                into.writeByte(prefix.get());
            }
            count = into.isWritable() ? receive(into, attachment.scratch) : 0;
        } catch (IOException e) {
            inputEnded = true;
            prefixTimer.cancel();
            throw e;
        }
        if (into.writerIndex() == start) {
            inputEnded = count < 0;
            return count;
        }
        count = into.writerIndex() - start;
        attachment.counters.increment(Counter.MESSAGES_RECEIVED);
        attachment.counters.add(Counter.BYTES_RECEIVED, count);
        attachment.counters.add(Counter.COPIED_BYTES_RECEIVED, count);
        return count;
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

    /** Returns whether the first bytes are known to be the application's. */
    private boolean isPlain(ProtocolDetector first, Loop loop) throws IOException {
        switch (first.detect(loop)) {
            case OTHER -> stopDetecting();
            case UNSURE -> {
                if (!prefixTimer.isScheduled()) {
                    loop.schedule(prefixTimer, prefixTimeoutNs);
                }
            }
            case HELLO ->
                throw new ProtocolException("a netty-rdma hello came after the connection had been taken for plain"
                        + " TCP; raise netty.rdma.plainGrace, or turn netty.rdma.acceptPlain off");
            case SILENT -> {}
        }
        return detector == null;
    }

    private void stopDetecting() {
        prefix = ByteBuffer.wrap(Objects.requireNonNull(detector).taken());
        detector = null;
        prefixTimer.cancel();
        if (on != null) {
            on.loop.defer(on.task);
        }
    }

    @Override
    public void shutdownInput() throws IOException {
        socket.shutdown(true, false);
    }

    @Override
    public void shutdownOutput() throws IOException {
        outputEnded = true;
        writeBlocked = false;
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
        socket.close(reset ? 0 : -1);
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
            writer = new PlainWriter(socket, writes, counters, scratch);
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
