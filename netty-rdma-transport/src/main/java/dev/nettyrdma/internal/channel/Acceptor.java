package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.lane.tcp.Peers;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.NettyInternals;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.upgrade.SideListener;
import io.netty.channel.Channel;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.RecvByteBufAllocator;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A listener's backlog. It takes sockets from the kernel and greets them whether or not the application is accepting,
 * and hands them over when it is.
 */
public final class Acceptor {
    /** Makes the channel of an accepted connection. */
    public interface ChildFactory {
        Channel newChild(
                NativeSocket socket,
                Settings settings,
                ByteStream stream,
                @Nullable InetSocketAddress local,
                InetSocketAddress remote);
    }

    private static final int MAX_ACCEPTS_PER_EVENT = 64;
    /** The socket stays readable while accept fails, as it does when descriptors run out. */
    private static final long PAUSE_AFTER_FAILURE_NS = 100_000_000;

    private final Channel channel;
    private final NativeSocket socket;
    private final ChildFactory children;
    private final RdmaServerSocketChannelConfig config;
    private final Set<PendingAccept> greeting = new HashSet<>();
    private final ArrayDeque<PendingAccept> ready = new ArrayDeque<>();
    private final Timer pause = new Timer(this::updateInterest);

    private @Nullable Loop loop;
    private @Nullable Task handOver;
    private Selector.@Nullable Watch watch;
    private @Nullable SideListener side;
    private int maxHandshakes;
    private boolean readPending;

    public Acceptor(Channel channel, NativeSocket socket, RdmaServerSocketChannelConfig config, ChildFactory children) {
        this.children = children;
        this.channel = channel;
        this.socket = socket;
        this.config = config;
    }

    public void start(Loop on) throws IOException {
        loop = on;
        maxHandshakes = config.settings.get(SocketSettings.MAX_HANDSHAKES);
        handOver = new Task(this::handOver);
        watch = on.watch(socket.fd(), _ -> accept());
        startSide(on);
        List.copyOf(greeting).forEach(pending -> pending.start(on));
        updateInterest();
        wake();
    }

    /** A listener that refuses plain clients has none to upgrade. */
    private void startSide(Loop on) {
        InetSocketAddress bound = socket.localAddress();
        if (side == null && Peers.isAuto(config.settings.get(SocketSettings.PEERS)) && bound != null) {
            if (config.settings.get(SocketSettings.ACCEPT_PLAIN)) {
                side = new SideListener(socket, bound.getPort(), config.settings, this::acceptWaiting);
            } else {
                RdmaRuntime.get()
                        .warnOnce("With netty.rdma.acceptPlain=false, port " + bound.getPort()
                                + " resets clients that have peers=auto, since they begin as plain TCP. Set it to true, or list"
                                + " this server in their netty.rdma.peers");
            }
        }
        if (side != null) {
            side.start(on);
        }
    }

    /** Leaves the UDP port to the application from now on. */
    public void releaseUdpPort() {
        if (side != null) {
            side.releaseUdpPort();
        }
    }

    /** Returns null unless the listener has {@code peers=auto}. */
    @Nullable
    SideListener side() {
        return side;
    }

    private boolean acceptWaiting() {
        return accept() || !greeting.isEmpty();
    }

    /** Leaves the loop. The backlog stays, and handshakes go on at the next {@link #start}. */
    public void stop() {
        pause.cancel();
        if (side != null) {
            side.stop();
        }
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

    public void close() {
        greeting.forEach(PendingAccept::reset);
        greeting.clear();
        ready.forEach(PendingAccept::reset);
        ready.clear();
        if (side != null) {
            side.close();
        }
        stop();
    }

    public void readPending(boolean pending) {
        readPending = pending;
        if (pending && side != null && !greeting.isEmpty()) {
            List.copyOf(greeting).forEach(PendingAccept::onAccepting);
        }
        if (pending && !ready.isEmpty()) {
            wake();
        }
    }

    boolean isAccepting() {
        return readPending || config.isAutoRead();
    }

    /** A handshake is over. If it succeeded, the connection waits for the application. */
    void onHandshakeDone(PendingAccept pending, boolean succeeded) {
        if (greeting.remove(pending) && succeeded) {
            ready.add(pending);
        }
        wake();
    }

    private void wake() {
        if (loop != null && handOver != null) {
            loop.defer(handOver);
        }
    }

    /** Returns whether the kernel may hold more. */
    private boolean accept() {
        boolean more = true;
        for (int i = 0; i < MAX_ACCEPTS_PER_EVENT && loop != null && hasRoom(); i++) {
            NativeSocket.Accepted accepted;
            try {
                accepted = socket.accept(true);
            } catch (IOException e) {
                loop.schedule(pause, PAUSE_AFTER_FAILURE_NS);
                channel.pipeline().fireExceptionCaught(e);
                break;
            }
            if (accepted == null) {
                more = false;
                break;
            }
            Settings settings = new Settings().copyFrom(config.settings).fallBackOn(loop.settings());
            PendingAccept pending =
                    new PendingAccept(this, accepted.socket(), Objects.requireNonNull(accepted.remote()), settings);
            greeting.add(pending);
            pending.start(loop);
        }
        updateInterest();
        return more;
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
            RecvByteBufAllocator.Handle reads = NettyInternals.recvBufAllocHandle(channel);
            reads.reset(config);
            reads.attemptedBytesRead(1);
            do {
                reads.lastBytesRead(1);
                reads.incMessagesRead(1);
                readPending = false;
                pipeline.fireChannelRead(ready.remove().toChannel(children));
            } while (!ready.isEmpty() && reads.continueReading());
            reads.readComplete();
            pipeline.fireChannelReadComplete();
            readPending(isAccepting());
        }
        updateInterest();
    }
}
