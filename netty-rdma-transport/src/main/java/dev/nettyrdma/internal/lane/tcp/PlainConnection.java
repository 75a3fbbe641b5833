package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.NotYetConnectedException;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A bare TCP socket, for a peer that is an ordinary program. It behaves as Netty's epoll channel does. */
public final class PlainConnection implements ByteStream {
    private static final int MAX_WRITES_PER_FLUSH = 16;
    /** With SO_LINGER set, close(2) blocks until the peer has the last bytes or the time is up. */
    private static final Executor LINGERERS = Executors.newCachedThreadPool(
            Thread.ofPlatform().daemon().name("netty-rdma-linger-", 1).factory());

    private final Socket socket;
    private final PlainWriter writer;
    private final long prefixTimeoutNs;
    private final Timer prefixTimer = new Timer(this::stopSniffing);
    /** Set while the peer, taken for an ordinary one because it was silent, may yet send a hello. */
    private @Nullable ProtocolDetector sniffer;
    /** Bytes that were read to tell what the peer is. */
    private ByteBuffer sniffed;

    private @Nullable Attachment on;
    private @Nullable ChannelOutboundBuffer outbound;
    private @Nullable IOException failure;
    private Input input = Input.OPEN;
    private boolean settled;
    private boolean hungUp;
    private boolean writing;
    private boolean writeBlocked;

    private PlainConnection(Socket socket, byte[] sniffed, @Nullable ProtocolDetector sniffer, long prefixTimeoutNs) {
        this.socket = socket;
        this.sniffed = ByteBuffer.wrap(sniffed);
        this.sniffer = sniffer;
        this.prefixTimeoutNs = prefixTimeoutNs;
        writer = new PlainWriter(socket);
    }

    /** Takes over a socket whose stream starts with {@code sniffed}. */
    public static PlainConnection of(Socket socket, byte[] sniffed) {
        return new PlainConnection(socket, sniffed, null, 0);
    }

    /** Takes over an accepted socket that has sent nothing. Bytes that could start a hello wait up to the timeout. */
    public static PlainConnection ofSilent(Socket socket, long prefixTimeoutNs) {
        return new PlainConnection(socket, new byte[0], new ProtocolDetector(socket), prefixTimeoutNs);
    }

    @Override
    public Lane lane() {
        return Lane.PLAIN;
    }

    @Override
    public void attach(Loop loop, StreamListener application) {
        Attachment attachment = new Attachment(loop, application);
        on = attachment;
        attachment.counters.increment(Counter.CONNECTIONS);
        loop.defer(attachment.visit);
        if (!settled) {
            settled = true;
            application.onSettled(null);
        }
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
            on.application.onReadable();
        }
        updateInterest();
    }

    /** An event can be left over from an earlier owner of the descriptor's number, but not on a socket once watched. */
    private boolean isHungUpForSure() {
        return on != null && on.loop.turn() != on.turn;
    }

    private void visit() {
        if (on != null && isReadable() && (sniffed.hasRemaining() || hungUp)) {
            on.application.onReadable();
        }
        write();
        updateInterest();
    }

    private void updateInterest() {
        Attachment attachment = on;
        if (attachment == null) {
            return;
        }
        boolean reading = input == Input.OPEN && (attachment.application.wantsToRead() || hungUp);
        if (reading && sniffed.hasRemaining()) {
            attachment.loop.defer(attachment.visit);
        }
        int events = (reading ? Selector.READ : 0) | (input == Input.OPEN ? Selector.HANG_UP : 0);
        try {
            attachment.interest(events | (writeBlocked ? Selector.WRITE : 0));
        } catch (IOException e) {
            fail(e);
            attachment.application.onReadable();
        }
    }

    @Override
    public void flush(ChannelOutboundBuffer buffer) {
        outbound = buffer;
        write();
    }

    private void write() {
        Attachment attachment = on;
        ChannelOutboundBuffer buffer = outbound;
        if (attachment == null || buffer == null || writing || writeBlocked) {
            return;
        }
        writing = true;
        try {
            for (int writes = 0; !buffer.isEmpty() && !writeBlocked && on == attachment; writes++) {
                if (writes == MAX_WRITES_PER_FLUSH) {
                    attachment.loop.defer(attachment.visit);
                    return;
                }
                writeBlocked = !writer.writeSome(buffer, attachment.scratch, attachment.counters);
            }
            if (writeBlocked && on == attachment) {
                updateInterest();
            }
        } catch (Throwable e) {
            attachment.application.onWriteFailed(e);
        } finally {
            writing = false;
        }
    }

    @Override
    public void readInterestChanged() {
        updateInterest();
    }

    @Override
    public boolean isReadable() {
        return input == Input.OPEN && on != null;
    }

    @Override
    public boolean mustDrain() {
        return hungUp;
    }

    @Override
    public @Nullable ByteBuf read() {
        Attachment attachment = on;
        if (attachment == null || input != Input.OPEN || (sniffer != null && !sniff(sniffer, attachment.loop))) {
            return null;
        }
        ByteBuf buffer = attachment.application.allocate();
        while (sniffed.hasRemaining() && buffer.isWritable()) {
            buffer.writeByte(sniffed.get());
        }
        try {
            if (buffer.isWritable() && receive(buffer, attachment.scratch) < 0 && !buffer.isReadable()) {
                input = Input.ENDED;
            }
        } catch (IOException e) {
            fail(e);
        }
        if (!buffer.isReadable()) {
            buffer.release();
            return null;
        }
        attachment.counters.increment(Counter.MESSAGES_RECEIVED);
        attachment.counters.add(Counter.BYTES_RECEIVED, buffer.readableBytes());
        attachment.counters.add(Counter.COPIED_BYTES_RECEIVED, buffer.readableBytes());
        return buffer;
    }

    private int receive(ByteBuf buffer, Scratch scratch) throws IOException {
        if (buffer.hasMemoryAddress()) {
            int count = socket.recvAddress(buffer.memoryAddress(), buffer.writerIndex(), buffer.capacity());
            buffer.writerIndex(buffer.writerIndex() + Math.max(count, 0));
            return count;
        }
        int count = socket.recvAddress(scratch.in, 0, Math.min(buffer.writableBytes(), Scratch.BYTES));
        if (count > 0) {
            Buffers.append(scratch.in, buffer, count);
        }
        return count;
    }

    /** Returns whether the first bytes are known to be the application's. */
    private boolean sniff(ProtocolDetector first, Loop loop) {
        try {
            switch (first.look(loop)) {
                case OTHER -> stopSniffing();
                case UNSURE -> {
                    if (!prefixTimer.isScheduled()) {
                        loop.schedule(prefixTimer, prefixTimeoutNs);
                    }
                }
                case HELLO ->
                    fail(new ProtocolException("a netty-rdma hello came after the connection had been taken for plain"
                            + " TCP; raise netty.rdma.plainGrace, or turn netty.rdma.acceptPlain off"));
                case SILENT -> {}
            }
        } catch (IOException e) {
            fail(e);
        }
        return sniffer == null;
    }

    private void stopSniffing() {
        sniffed = ByteBuffer.wrap(Objects.requireNonNull(sniffer).taken());
        sniffer = null;
        prefixTimer.cancel();
        if (on != null) {
            on.loop.defer(on.visit);
        }
    }

    private void fail(IOException cause) {
        failure = cause;
        input = Input.FAILED;
        prefixTimer.cancel();
    }

    @Override
    public Input input() {
        return input;
    }

    @Override
    public IOException failure() {
        return Objects.requireNonNull(failure);
    }

    @Override
    public void shutdownInput() throws IOException {
        socket.shutdown(true, false);
    }

    @Override
    public void shutdownOutput(Runnable done) throws IOException {
        outbound = null;
        writeBlocked = false;
        try {
            socket.shutdown(false, true);
        } catch (NotYetConnectedException e) {
            // The peer has reset the connection, so the output is as shut as it can be.
        }
        updateInterest();
        done.run();
    }

    @Override
    public void close(long lingerNs, Runnable done) {
        Loop loop = Objects.requireNonNull(on).loop;
        detach();
        loop.hold();
        LINGERERS.execute(() -> {
            try {
                socket.setSoLinger((int) TimeUnit.NANOSECONDS.toSeconds(lingerNs));
            } catch (IOException e) {
                // The kernel still sends the rest, only nobody waits for it.
            }
            TcpSocket.close(socket, false);
            loop.execute(() -> {
                loop.release();
                done.run();
            });
        });
    }

    @Override
    public void abort(boolean reset) {
        detach();
        TcpSocket.close(socket, reset);
    }

    /** What ties the connection to one loop. */
    private final class Attachment {
        final Loop loop;
        final StreamListener application;
        final Counters counters;
        final Scratch scratch;
        final Task visit = new Task(PlainConnection.this::visit);
        final long turn;
        private Selector.@Nullable Watch watch;

        Attachment(Loop loop, StreamListener application) {
            this.loop = loop;
            this.application = application;
            counters = loop.stats().of(Lane.PLAIN, Counters.NO_DEVICE);
            scratch = Scratch.of(loop);
            turn = loop.turn();
        }

        void interest(int events) throws IOException {
            if (watch == null) {
                watch = loop.watch(socket.intValue(), PlainConnection.this::onReady);
            }
            watch.interest(events);
        }

        void close() {
            counters.add(Counter.CONNECTIONS, -1);
            visit.cancel();
            if (watch != null) {
                watch.close();
            }
        }
    }
}
