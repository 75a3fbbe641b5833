package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.lane.tcp.Peers;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A server's part in an upgrade. It takes a hello that comes before it has written, and with {@code peers=auto} a
 * marker at an offset that it has agreed to. It writes nothing of ours until one of those has come on the socket, so no
 * side message can change what a client reads.
 */
public final class ServerUpgrade extends UpgradableStream {
    private static final int MAX_AGREED_OFFSETS = 16;
    /** Several times what a client sends. It bounds the work that a forger can cause on the connection's loop. */
    private static final int MAX_REQUESTS = 256;

    final InetSocketAddress local;
    final InetSocketAddress remote;

    private final @Nullable SideListener side;
    private final Mailbox mailbox = new Mailbox();
    private final Timer stallTimer = new Timer(plain::releaseKeptBytes);

    /** Counted on the listener's loop. */
    private int requests;

    private @Nullable UUID nonce;
    private long synTimestamp;

    private @Nullable ExitGuard guard;

    /**
     * Takes over an accepted socket.
     *
     * @param first the bytes that were read from it, which are less than a hello's preamble
     * @param side null unless the listener has {@code peers=auto}
     */
    public ServerUpgrade(
            NativeSocket socket,
            InetSocketAddress local,
            InetSocketAddress remote,
            byte[] first,
            @Nullable SideListener side,
            Settings settings,
            BufferBudget budget,
            ConnectionFactory connections)
            throws ProtocolException {
        super(socket, settings, budget, connections, side != null ? side.whyPlain() : "the client sent no hello");
        this.local = local;
        this.remote = remote;
        this.side = side;
        filter.expect(0, Preamble.CLIENT.bytes(), Preamble.BYTES);
        plain.reader().start(first);
        plain.reader().onProgress(this::onInput);
        if (side != null) {
            side.add(this);
        }
    }

    /** The rest of a hello has been awaited for long enough. */
    public void releaseFirstBytes() {
        plain.releaseKeptBytes();
    }

    @Override
    boolean isAuto() {
        return side != null;
    }

    @Override
    boolean isHopeful() {
        return isAuto();
    }

    @Override
    boolean isMarkerDue() {
        return nonce != null && !filter.offsets(Markers.CLIENT_BYTES).isEmpty();
    }

    @Override
    void onAttached(Loop loop) {
        mailbox.attach(loop);
        watchForStall();
        if (isMarkerDue()) {
            guard(loop);
        }
    }

    @Override
    void onDetached() {
        mailbox.detach();
        stallTimer.cancel();
        unguard();
        if (state() != State.PLAIN) {
            onSettled();
        }
    }

    @Override
    void onSettled() {
        if (side != null) {
            side.remove(this);
        }
    }

    /** Takes a request on the listener's loop. The answer is given on the connection's. */
    void post(SideMessage request, Consumer<SideMessage> reply) {
        if (++requests <= MAX_REQUESTS) {
            mailbox.post(() -> reply.accept(answer(request)));
        }
    }

    private SideMessage answer(SideMessage request) {
        if (state() != State.PLAIN || plain.reader().hasEnded() || !Peers.isAuto(settings.get(SocketSettings.PEERS))) {
            return request.answer(SideMessage.Type.DECLINE, 0);
        }
        if (nonce == null) {
            nonce = UUID.randomUUID();
            synTimestamp = SynTimestamp.of(socket);
            explain("the client asked aside, but went no further; its own laneRefusals() says why");
        }

        onContact();
        if (request.type() == SideMessage.Type.PROBE) {
            return request.with(SideMessage.Type.FOUND, nonce, synTimestamp);
        }
        SideMessage.Type verdict =
                request.nonce().equals(nonce) ? agree(request.number(), nonce) : SideMessage.Type.DECLINE;
        return request.answer(verdict, request.number());
    }

    private SideMessage.Type agree(long offset, UUID own) {
        List<Long> agreed = filter.offsets(Markers.CLIENT_BYTES);
        if (agreed.contains(offset)) {
            return SideMessage.Type.AGREE;
        }
        long roomBytes = Math.min(
                plain.reader().shareBytes(),
                MAX_READ_AHEAD_BYTES - plain.reader().heldBytes());
        if (offset < filter.position()
                || offset - filter.position() > roomBytes
                || agreed.size() == MAX_AGREED_OFFSETS
                || !guard(loop())) {
            return SideMessage.Type.BUSY;
        }
        filter.expect(offset, Markers.clientStart(own), Markers.CLIENT_BYTES);
        plain.refresh();
        return SideMessage.Type.AGREE;
    }

    private boolean guard(Loop loop) {
        guard = ExitGuard.of(loop);
        return guard.add(socket);
    }

    private void unguard() {
        if (guard != null) {
            guard.remove(socket);
            guard = null;
        }
    }

    @Override
    void onInput() {
        byte[] found = filter.found();
        if (found != null && found.length == Markers.CLIENT_BYTES) {
            onMarker(found);
        } else if (found != null) {
            onHello();
        } else if (plain.reader().hasEnded()) {
            settle(nonce == null ? whyPlain() : "the client ended its output before the ends had agreed");
        } else if (state() == State.SWITCHING && !filter.isExpecting()) {
            plain.failInput(new ProtocolException("the client's marker was not followed by a hello"));
        }
        watchForStall();
        if (!isMarkerDue()) {
            unguard();
        }
    }

    private void onMarker(byte[] marker) {
        filter.resume();
        if (state() == State.PLAIN) {
            filter.expect(filter.position(), Preamble.CLIENT.bytes(), Preamble.BYTES);
            sendMarker(Markers.server(marker));
        }
    }

    private void onHello() {
        if (state() == State.SWITCHING || (state() == State.PLAIN && plain.writtenBytes() == 0)) {
            beginOpening(state() == State.SWITCHING);
        } else {
            plain.failInput(new ProtocolException("a netty-rdma hello came after this end had written to what it took"
                    + " for a plain TCP client; "
                    + (isAuto()
                            ? "set netty.rdma.peers=auto on the client too"
                            : "raise netty.rdma.plainGrace, or set netty.rdma.peers=auto on both ends")));
        }
    }

    /** A few bytes that could start a preamble may be all that an ordinary client sends before it awaits an answer. */
    private void watchForStall() {
        boolean inDoubt = state() != State.SWITCHING && filter.keptBytes() > 0 && filter.keptBytes() <= Preamble.BYTES;
        if (!inDoubt || !isAttached()) {
            stallTimer.cancel();
        } else if (!stallTimer.isScheduled()) {
            boolean mayBeOurs = !isAuto() || isMarkerDue();
            loop().schedule(
                            stallTimer,
                            settings.nanos(
                                    mayBeOurs ? ConnectionSettings.HANDSHAKE_TIMEOUT : SocketSettings.PLAIN_GRACE));
        }
    }

    /** A hello that has already come must be seen before the first write would spoil it. */
    @Override
    void beforeWrites(boolean last) {
        if (filter.position() == 0 && plain.writtenBytes() == 0) {
            plain.readAhead();
            plain.refresh();
        }
    }
}
