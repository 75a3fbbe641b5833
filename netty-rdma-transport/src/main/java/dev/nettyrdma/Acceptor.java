package dev.nettyrdma;

import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.unix.NativeInetAddress;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A listener's backlog. It takes sockets from the kernel and greets them whether or not the application is accepting,
 * and hands them over when it is.
 */
final class Acceptor {
    private static final int MAX_ACCEPTS_PER_EVENT = 64;
    /** The socket stays readable while accept fails, as it does when descriptors run out. */
    private static final long PAUSE_AFTER_FAILURE_NS = 100_000_000;

    private final RdmaServerSocketChannel channel;
    private final Socket socket;
    private final RdmaServerSocketChannelConfig config;
    private final Set<PendingAccept> greeting = new HashSet<>();
    private final ArrayDeque<PendingAccept> ready = new ArrayDeque<>();
    private final Timer pause = new Timer(this::updateInterest);
    /** A length, then the longest address that Netty writes. */
    private final byte[] peer = new byte[26];

    private @Nullable Loop loop;
    private @Nullable Task handOver;
    private Selector.@Nullable Watch watch;
    private int maxHandshakes;
    private boolean readPending;

    Acceptor(RdmaServerSocketChannel channel, Socket socket, RdmaServerSocketChannelConfig config) {
        this.channel = channel;
        this.socket = socket;
        this.config = config;
    }

    void start(Loop on) throws IOException {
        loop = on;
        maxHandshakes = config.settings.get(SocketSettings.MAX_HANDSHAKES);
        handOver = new Task(this::handOver);
        watch = on.watch(socket.intValue(), _ -> accept());
        List.copyOf(greeting).forEach(arrival -> arrival.start(on));
        updateInterest();
        wake();
    }

    /** Leaves the loop. The backlog stays, and handshakes go on at the next {@link #start}. */
    void stop() {
        pause.cancel();
        if (watch != null && handOver != null) {
            watch.close();
            handOver.cancel();
        }
        watch = null;
        handOver = null;
        loop = null;
        greeting.forEach(PendingAccept::leaveLoop);
        ready.forEach(PendingAccept::leaveLoop);
    }

    void close() {
        greeting.forEach(PendingAccept::reset);
        greeting.clear();
        ready.forEach(PendingAccept::reset);
        ready.clear();
        stop();
    }

    void readPending(boolean pending) {
        readPending = pending;
        if (pending && !ready.isEmpty()) {
            wake();
        }
    }

    boolean isAccepting() {
        return readPending || config.isAutoRead();
    }

    /** An arrival's handshake is over. If it went well, the arrival waits for the application. */
    void onGreeted(PendingAccept arrival, boolean well) {
        if (greeting.remove(arrival) && well) {
            ready.add(arrival);
        }
        wake();
    }

    private void wake() {
        if (loop != null && handOver != null) {
            loop.defer(handOver);
        }
    }

    private void accept() {
        for (int i = 0; i < MAX_ACCEPTS_PER_EVENT && loop != null && hasRoom(); i++) {
            int fd;
            try {
                fd = socket.accept(peer);
            } catch (IOException e) {
                loop.schedule(pause, PAUSE_AFTER_FAILURE_NS);
                channel.pipeline().fireExceptionCaught(e);
                break;
            }
            if (fd < 0) {
                break;
            }
            Settings settings = new Settings().copyFrom(config.settings).fallBackOn(loop.settings());
            PendingAccept arrival =
                    new PendingAccept(this, new Socket(fd), NativeInetAddress.address(peer, 1, peer[0]), settings);
            greeting.add(arrival);
            arrival.start(loop);
        }
        updateInterest();
    }

    private boolean hasRoom() {
        int waiting = ready.size() + (isAccepting() ? 0 : greeting.size());
        return greeting.size() < maxHandshakes && waiting < Math.max(1, config.getBacklog()) && !pause.isScheduled();
    }

    private void updateInterest() {
        try {
            if (watch != null) {
                watch.interest(hasRoom() ? Selector.READ : 0);
            }
        } catch (IOException e) {
            channel.pipeline().fireExceptionCaught(e);
            channel.close();
        }
    }

    @SuppressWarnings("deprecation") // The handle's type; Netty has no other way to it.
    private void handOver() {
        if (isAccepting() && !ready.isEmpty()) {
            ChannelPipeline pipeline = channel.pipeline();
            RecvByteBufAllocator.Handle reads = channel.unsafe().recvBufAllocHandle();
            reads.reset(config);
            reads.attemptedBytesRead(1);
            do {
                reads.lastBytesRead(1);
                reads.incMessagesRead(1);
                readPending = false;
                pipeline.fireChannelRead(ready.remove().toChannel(channel));
            } while (!ready.isEmpty() && reads.continueReading());
            reads.readComplete();
            pipeline.fireChannelReadComplete();
            readPending(isAccepting());
        }
        updateInterest();
    }
}
