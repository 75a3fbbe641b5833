package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.lane.shm.SocketDirectory;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.TcpOwner;
import dev.nettyrdma.internal.settings.Settings;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A listener's side of {@code peers=auto}. It knows the accepted connections that are still plain, and passes each
 * request to the one that it names, if the sender can be that connection's client.
 */
public final class SideListener implements SideCall.Listener {
    private static final Logger LOG = System.getLogger("dev.nettyrdma.RdmaServerSocketChannel");
    private static final int BACKLOG = 4096;
    private static final int MAX_CALLS = 4096;
    private static final int MAX_ACCEPTS_PER_EVENT = 64;
    private static final long TICK_NS = 1_000_000_000;
    private static final long CLOSING_TICK_NS = 5_000_000;
    /** After the listener's close, its newest connection gets at least this long to be found. */
    private static final long MIN_AFTERLIFE_NS = 250_000_000;

    /** The TCP listener. */
    public interface Backlog {
        /** Takes what the kernel holds, and returns whether some connections are still not known here. */
        boolean acceptWaiting();
    }

    private final Settings settings;
    private final int port;
    private final Backlog backlog;
    private final long id = ThreadLocalRandom.current().nextLong();
    private final Map<InetSocketAddress, ServerUpgrade> plain = new ConcurrentHashMap<>();
    private final Mailbox mailbox = new Mailbox();
    private final SequencedSet<SideCall> calls = new LinkedHashSet<>();
    private final List<UnixListener> listeners = new ArrayList<>();
    private final SideDatagrams datagrams;
    private final Timer timer = new Timer(this::tick);

    private @Nullable Loop loop;
    private @Nullable UnixListener slot;
    private int slotNumber = SlotNames.MAX_SLOTS;
    private @Nullable Path file;
    private String whyPlain = "the client has not asked aside: it is an ordinary TCP program or a proxy, lacks"
            + " netty.rdma.peers=auto, or cannot reach this listener's UDP port";
    private long acceptedNs;
    private boolean closing;
    private boolean kernelNamesOwners;

    public SideListener(NativeSocket listener, int port, Settings settings, Backlog backlog) {
        this.settings = settings;
        this.port = port;
        this.backlog = backlog;
        datagrams = new SideDatagrams(listener, this);
        try {
            listener.set(NativeSocket.Option.TCP_SAVE_SYN, 1);
        } catch (IOException e) {
            warn("clients on other hosts will stay on plain TCP: " + e.getMessage());
        }
    }

    public void start(Loop on) {
        loop = on;
        mailbox.attach(on);
        takeSlot();
        try {
            SocketDirectory directory = SocketDirectory.of(settings);
            if (directory != null) {
                file = directory.portSocket(port, ThreadLocalRandom.current().nextLong());
                listeners.add(new UnixListener(on, directory.listen(file, BACKLOG), SideCall.Way.DIRECTORY));
                directory.removeStale();
            }
        } catch (IOException e) {
            warn(String.valueOf(e.getMessage()));
        }
    }

    /** Takes a lower number if there is one, so that no gap before this listener's hides it from callers. */
    private void takeSlot() {
        Loop on = Objects.requireNonNull(loop);
        try {
            SlotNames.Slot taken = SlotNames.ofPort(port).listen(slotNumber, BACKLOG);
            if (taken != null) {
                UnixListener next = new UnixListener(on, taken.socket(), SideCall.Way.ABSTRACT);
                if (slot != null) {
                    slot.accept();
                    slot.close();
                    listeners.remove(slot);
                }
                listeners.add(next);
                slot = next;
                slotNumber = taken.number();
            }
        } catch (IOException e) {
            LOG.log(Level.DEBUG, "No Unix socket for port " + port + " yet", e);
        }
        if (slotNumber >= SlotNames.GAP) {
            on.schedule(timer, TICK_NS);
        }
    }

    /** Leaves the loop, unless the listener has closed and this is living out its time. */
    public void stop() {
        if (!closing) {
            release();
        }
    }

    /** Goes on for a moment if need be, since some servers close their listener as soon as they have a client. */
    public void close() {
        if (loop != null && !closing) {
            closing = true;
            loop.hold();
            tick();
        }
    }

    private void tick() {
        Loop on = Objects.requireNonNull(loop);
        if (!closing) {
            takeSlot();
            return;
        }
        long afterlifeNs = Math.max(MIN_AFTERLIFE_NS, settings.nanos(SocketSettings.AUTO_WAIT));
        if (plain.isEmpty() || on.nanoTime() - acceptedNs >= afterlifeNs) {
            release();
            on.release();
        } else {
            on.schedule(timer, CLOSING_TICK_NS);
        }
    }

    private void release() {
        mailbox.detach();
        timer.cancel();
        datagrams.close();
        listeners.forEach(UnixListener::close);
        listeners.clear();
        calls.forEach(SideCall::close);
        calls.clear();
        if (file != null) {
            SocketDirectory.remove(file);
        }
        file = null;
        slot = null;
        slotNumber = SlotNames.MAX_SLOTS;
        loop = null;
    }

    public void releaseUdpPort() {
        datagrams.release();
    }

    String whyPlain() {
        return whyPlain;
    }

    /** Logs a fault of the set-up, and adds it to what later connections give as their reason. */
    void warn(String problem) {
        if (!whyPlain.contains(problem)) {
            whyPlain += "; also, " + problem;
            LOG.log(Level.WARNING, "On port " + port + " with netty.rdma.peers=auto, " + problem);
        }
    }

    void add(ServerUpgrade stream) {
        Loop on = Objects.requireNonNull(loop);
        plain.put(stream.remote, stream);
        acceptedNs = on.nanoTime();
        if (!datagrams.has(stream.local) && settings.get(SocketSettings.AUTO_UDP) && !asksOnAUnixSocket(stream)) {
            datagrams.open(on, stream.local);
        }
    }

    /** A client at the server's own address does, if the kernel lets it see that the server is in its namespace. */
    private boolean asksOnAUnixSocket(ServerUpgrade stream) {
        if (!stream.remote.getAddress().equals(stream.local.getAddress())) {
            return false;
        }
        try {
            kernelNamesOwners = kernelNamesOwners || TcpOwner.of(stream.local, stream.remote) != null;
        } catch (IOException e) {
            // The next connection asks again.
        }
        return kernelNamesOwners;
    }

    /** Thread-safe. */
    void remove(ServerUpgrade stream) {
        plain.remove(stream.remote, stream);
    }

    @Override
    public void onMessage(SideCall call, SideMessage request) {
        dispatch(request, stream -> mayBeClient(call, request, stream), call::send);
    }

    private static boolean mayBeClient(SideCall call, SideMessage request, ServerUpgrade stream) {
        try {
            TcpOwner client = TcpOwner.of(stream.remote, stream.local);
            if (call.way == SideCall.Way.DIRECTORY) {
                return client == null;
            }
            return client != null
                    && request.server().equals(stream.local.getAddress())
                    && (call.peerUid() == client.uid() || call.peerUid() == 0);
        } catch (IOException e) {
            return false;
        }
    }

    /** Answers a request once, at most. {@code reply} is called on this loop. */
    void dispatch(SideMessage request, Predicate<ServerUpgrade> isSenders, Consumer<SideMessage> reply) {
        if (!request.type().isRequest()) {
            return;
        }
        boolean waiting = !closing && !plain.containsKey(request.client()) && backlog.acceptWaiting();
        ServerUpgrade stream = plain.get(request.client());
        if (stream != null && isSenders.test(stream)) {
            stream.post(request, answer -> mailbox.post(() -> reply.accept(answer)));
        } else {
            reply.accept(request.answer(waiting ? SideMessage.Type.BUSY : SideMessage.Type.UNKNOWN, id));
        }
    }

    @Override
    public void onEnded(SideCall call) {
        calls.remove(call);
    }

    /** A listening Unix socket. */
    private final class UnixListener {
        private final Loop on;
        private final NativeSocket socket;
        private final SideCall.Way way;
        private final Selector.Watch watch;
        private final Timer pause = new Timer(() -> listen(true));

        UnixListener(Loop on, NativeSocket socket, SideCall.Way way) throws IOException {
            this.on = on;
            this.socket = socket;
            this.way = way;
            watch = on.watch(socket.fd(), _ -> accept());
            listen(true);
        }

        private void listen(boolean listening) {
            try {
                watch.interest(listening ? Selector.READ : 0);
            } catch (IOException e) {
                on.schedule(pause, TICK_NS);
            }
        }

        void accept() {
            try {
                NativeSocket.Accepted accepted;
                for (int i = 0; i < MAX_ACCEPTS_PER_EVENT && (accepted = socket.accept(false)) != null; i++) {
                    calls.add(new SideCall(on, accepted.socket(), way, SideListener.this));
                    // Callers that never hang up must not use up the process's descriptors.
                    if (calls.size() > Math.min(MAX_CALLS, MAX_ACCEPTS_PER_EVENT + plain.size())) {
                        calls.removeFirst().close();
                    }
                }
            } catch (IOException e) {
                // The socket stays readable while descriptors are short.
                listen(false);
                on.schedule(pause, TICK_NS / 10);
            }
        }

        void close() {
            pause.cancel();
            watch.close();
            socket.close();
        }
    }
}
