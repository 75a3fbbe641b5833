package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.lane.shm.SocketDirectory;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.os.TcpOwner;
import dev.nettyrdma.internal.settings.Settings;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A client's search for the process that holds the other end of its connection. It asks in rounds, ever more rarely,
 * and believes only an answer that comes with proof.
 */
final class ServerSearch implements SideCall.Listener {
    /** A connection that is over by then pays nothing. */
    private static final long FIRST_DELAY_NS = 2_000_000;

    private static final long FIRST_ROUND_NS = 10_000_000;
    private static final int ROUND_GROWTH = 4;
    /** Rounds in which a listener of ours denied the connection, before that is believed. */
    private static final int MAX_DENIED_ROUNDS = 3;
    /**
     * Where listeners share a port or an address, each source port leads to one of them by chance. So a round tries
     * this many for each listener that it has met, and for one more.
     */
    private static final int TRIES_PER_LISTENER = 8;

    private static final int MAX_TRIES_PER_ROUND = 128;
    private static final int MAX_DIRECTORY_CALLS = 256;

    private static final String NO_LISTENER = "the server is on this host, and is an ordinary TCP program or a proxy,"
            + " or its listener lacks netty.rdma.peers=auto";
    private static final String DENIED = "a netty-rdma listener answered, but does not hold this connection; a proxy,"
            + " source NAT or another server behind the same address has it";

    interface Listener {
        /** The call now belongs to the listener. */
        void onFound(SideCall call, SideMessage answer);

        /** Says why nobody was found so far, or with {@code over}, for good. */
        void onMissed(String why, boolean over);
    }

    /** A TCP connection, and the times between which its SYN was sent. */
    record Dialled(
            NativeSocket socket, InetSocketAddress local, InetSocketAddress remote, long connectNs, long connectedNs) {}

    private final Loop loop;
    private final Settings settings;
    private final Dialled dialled;
    private final Listener listener;
    private final Timer timer = new Timer(this::nextRound);
    private final List<SideCall> calls = new ArrayList<>(0);

    private @Nullable SideMessage probe;
    private Set<Long> deniers = Set.of();
    private String why = "";
    private String directoryProblem = "";
    private long deadlineNs;
    private long roundNs = FIRST_ROUND_NS;
    private int tries;
    private int deniedRounds;
    private boolean local;
    private boolean busy;
    private boolean hopeful = true;

    ServerSearch(Loop loop, Settings settings, Dialled dialled, Listener listener) {
        this.loop = loop;
        this.settings = settings;
        this.dialled = dialled;
        this.listener = listener;
        loop.schedule(timer, FIRST_DELAY_NS);
    }

    /** Whether an answer may come soon: none was missed so far, on this connection or lately on another. */
    boolean isHopeful() {
        return hopeful;
    }

    void stop() {
        if (!hopeful) {
            SilentServers.of(loop).forget(dialled.remote, timer);
        }
        timer.cancel();
        closeCalls();
    }

    private void closeCalls() {
        calls.forEach(SideCall::close);
        calls.clear();
    }

    private void nextRound() {
        closeCalls();
        String reason = probe == null ? SilentServers.of(loop).postpone(dialled.remote, timer) : null;
        if (probe != null) {
            onUnanswered();
        } else if (reason != null) {
            hopeful = false;
            listener.onMissed(reason, false);
            return;
        }
        if (probe == null) {
            probe = new SideMessage(
                    SideMessage.Type.PROBE,
                    dialled.local,
                    dialled.remote.getAddress(),
                    UUID.randomUUID(),
                    SideMessage.NO_NONCE,
                    0);
            deadlineNs = loop.nanoTime() + settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT);
        } else if (deniedRounds == MAX_DENIED_ROUNDS || loop.nanoTime() - deadlineNs >= 0) {
            giveUp();
            return;
        }
        deniers = new HashSet<>();
        tries = 0;
        busy = false;
        try {
            if (!call()) {
                giveUp();
                return;
            }
        } catch (IOException e) {
            miss("could not ask the server aside: " + Shortage.describe(e));
        }
        loop.schedule(timer, Math.min(roundNs, deadlineNs - loop.nanoTime()));
        roundNs *= ROUND_GROWTH;
    }

    private void onUnanswered() {
        if (!local && !busy) {
            hopeful = false;
            SilentServers.of(loop).onUnanswered(dialled.remote, why + directoryProblem);
            listener.onMissed(why + directoryProblem, false);
        }
    }

    /** Returns false if there is nobody to ask. */
    private boolean call() throws IOException {
        local = otherEnd() != null;
        if (local) {
            for (NativeSocket socket :
                    SlotNames.ofPort(dialled.remote.getPort()).call()) {
                ask(socket, SideCall.Way.ABSTRACT);
            }
            presume(calls.isEmpty() ? NO_LISTENER : "the server has not answered aside; it may be paused");
            return !calls.isEmpty();
        }
        callDirectory();
        if (settings.get(SocketSettings.AUTO_UDP)) {
            presume("nothing answers on UDP port " + dialled.remote.getPort() + " of the server: it is an ordinary TCP"
                    + " program or a proxy, its listener lacks netty.rdma.peers=auto, or that port is filtered");
            callUdp();
        } else {
            presume("the server is not in this network namespace, and netty.rdma.auto.udp is off");
        }
        return !calls.isEmpty();
    }

    private void callDirectory() throws IOException {
        try {
            SocketDirectory directory = SocketDirectory.of(settings);
            for (Path path : directory == null ? List.<Path>of() : directory.portSockets(dialled.remote.getPort())) {
                NativeSocket socket = calls.size() < MAX_DIRECTORY_CALLS
                        ? SlotNames.call(NativeSocket.unixAddress(path.toString()))
                        : null;
                if (socket != null) {
                    ask(socket, SideCall.Way.DIRECTORY);
                }
            }
        } catch (LaneException e) {
            directoryProblem = "; also, " + e.getMessage();
        }
    }

    private void callUdp() throws IOException {
        tries++;
        NativeSocket socket = NativeSocket.udp();
        try {
            // The server believes only datagrams from the connection's own address.
            socket.bind(new InetSocketAddress(dialled.local.getAddress(), 0));
            socket.connect(dialled.remote);
        } catch (IOException e) {
            socket.close();
            throw e;
        }
        ask(socket, SideCall.Way.UDP);
    }

    private void ask(NativeSocket socket, SideCall.Way way) throws IOException {
        SideCall call = new SideCall(loop, socket, way, this);
        calls.add(call);
        call.send(Objects.requireNonNull(probe));
    }

    private @Nullable TcpOwner otherEnd() throws IOException {
        return TcpOwner.of(dialled.remote, dialled.local);
    }

    @Override
    public void onMessage(SideCall call, SideMessage message) {
        if (!message.token().equals(Objects.requireNonNull(probe).token())) {
            return;
        }
        try {
            switch (message.type()) {
                case FOUND -> onClaimed(call, message);
                case UNKNOWN -> onDenied(call, message.number());
                case BUSY -> {
                    busy = true;
                    miss("the server has not accepted the connection");
                }
                case DECLINE -> miss("the server has declined; it may have ended its output");
                case PROBE, PROPOSE, AGREE -> {}
            }
        } catch (IOException e) {
            miss("could not ask the server aside: " + Shortage.describe(e));
        }
    }

    private void onClaimed(SideCall call, SideMessage answer) throws IOException {
        TcpOwner owner = otherEnd();
        boolean proven = call.way == SideCall.Way.ABSTRACT
                ? owner != null && owner.accepted() && (call.peerUid() == owner.uid() || call.peerUid() == 0)
                : owner == null
                        && SynTimestamp.matches(
                                dialled.socket, answer.number(), dialled.connectNs, dialled.connectedNs);
        if (proven) {
            calls.remove(call);
            stop();
            SilentServers.of(loop).onAnswered(dialled.remote);
            listener.onFound(call, answer);
        } else {
            miss("an answer came aside without proof that its sender holds this connection; it is forged, a proxy"
                    + " lies between, the server fell back on SYN cookies, or net.ipv4.tcp_timestamps is off."
                    + " List the server in netty.rdma.peers to send it a hello instead");
        }
    }

    private void onDenied(SideCall call, long denier) {
        // Other containers' listeners on the same port say nothing about this server.
        if (call.way != SideCall.Way.DIRECTORY) {
            miss(DENIED);
            deniedRounds += deniers.isEmpty() && !local ? 1 : 0;
            deniers.add(denier);
        }
        call.close();
        onEnded(call);
    }

    @Override
    public void onEnded(SideCall call) {
        calls.remove(call);
        int allowed = deniers.isEmpty() ? 0 : TRIES_PER_LISTENER * (deniers.size() + 1);
        try {
            if (call.way == SideCall.Way.UDP && tries < Math.min(allowed, MAX_TRIES_PER_ROUND)) {
                callUdp();
            } else if (call.way == SideCall.Way.UDP && calls.isEmpty()) {
                onUnanswered();
            }
        } catch (IOException e) {
            // The next round tries again.
        }
    }

    /** Sets the reason that holds unless an answer gives a better one. */
    private void presume(String reason) {
        if (why.isEmpty() || local) {
            miss(reason);
        }
    }

    private void miss(String reason) {
        why = reason;
        listener.onMissed(why + directoryProblem, false);
    }

    private void giveUp() {
        stop();

        listener.onMissed(why + directoryProblem, true);
    }
}
