package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.lane.tcp.MarkerFilter;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A client's part in {@code peers=auto}. It finds the server, holds its writes while the two agree on an offset, and
 * only then puts its marker there. Whatever goes wrong before that, the socket has carried nothing of ours.
 */
public final class ClientUpgrade extends UpgradableStream implements ServerSearch.Listener, SideCall.Listener {
    private static final int MAX_PROPOSALS = 12;
    /** The server goes on writing until our marker reaches it, so the bytes before its own have no known limit. */
    private static final long MAX_HELD_BYTES = 4 * MAX_READ_AHEAD_BYTES;

    private static final long GROWTH_INTERVAL_NS = 100_000_000;

    private final ServerSearch.Dialled dialled;
    private final Timer timer = new Timer(this::onTimer);

    private @Nullable ServerSearch search;
    private @Nullable SideCall call;
    private @Nullable SideMessage found;
    private int proposals;
    private boolean holding;
    private long limitBytes;

    /** {@code connectNs} is when the connect began, by {@link System#nanoTime}. */
    public ClientUpgrade(
            NativeSocket socket,
            InetSocketAddress local,
            InetSocketAddress remote,
            long connectNs,
            Settings settings,
            BufferBudget budget,
            ConnectionFactory connections) {
        super(socket, settings, budget, connections, "the ends have not found each other yet");
        dialled = new ServerSearch.Dialled(socket, local, remote, connectNs, startNs);
        plain.reader().onProgress(this::onInput);
    }

    /** Counts bytes that went out with the connect. */
    public void onWritten(long bytes) {
        plain.onWritten(bytes);
    }

    @Override
    boolean isAuto() {
        return true;
    }

    @Override
    boolean isHopeful() {
        return search == null || search.isHopeful();
    }

    @Override
    void onAttached(Loop loop) {
        if (state() == State.PLAIN) {
            search = new ServerSearch(loop, settings, dialled, this);
        } else if (state() == State.SWITCHING) {
            loop.schedule(timer, GROWTH_INTERVAL_NS);
        }
    }

    @Override
    void onDetached() {
        hangUp();
        releaseWrites();
    }

    @Override
    void onSettled() {
        onDetached();
    }

    private void hangUp() {
        timer.cancel();
        if (search != null) {
            search.stop();
            search = null;
        }
        if (call != null) {
            call.close();
            call = null;
        }
    }

    @Override
    public void onMissed(String why, boolean over) {
        if (over) {
            settle(why);
        } else {
            explain(why);
            if (!isHopeful()) {
                onNoContact();
            }
        }
    }

    @Override
    public void onFound(SideCall server, SideMessage answer) {
        search = null;
        call = server;
        found = answer;
        server.handTo(this);
        explain("the server was found, but has not agreed where the plain bytes end");
        onContact();
        propose();
    }

    private void propose() {
        if (++proposals > MAX_PROPOSALS) {
            settle("the server was found, but did not agree in time where the plain bytes end;"
                    + " see netty.rdma.auto.wait");
            return;
        }
        holding = true;
        plain.holdWrites(true);
        loop().schedule(timer, settings.nanos(SocketSettings.AUTO_WAIT));
        SideMessage proposal = Objects.requireNonNull(found).answer(SideMessage.Type.PROPOSE, plain.writtenBytes());
        Objects.requireNonNull(call).send(proposal);
    }

    private void releaseWrites() {
        if (holding) {
            holding = false;
            plain.holdWrites(false);
        }
    }

    /** Lets the writes go on, and proposes again after a pause that doubles. */
    private void backOff() {
        releaseWrites();
        loop().schedule(timer, TimeUnit.MILLISECONDS.toNanos(10L << proposals));
    }

    private void onTimer() {
        if (state() == State.SWITCHING) {
            growLimit();
        } else if (holding) {
            backOff();
        } else if (state() == State.PLAIN) {
            propose();
        }
    }

    @Override
    public void onMessage(SideCall from, SideMessage message) {
        SideMessage first = Objects.requireNonNull(found);
        if (!message.token().equals(first.token()) || !message.nonce().equals(first.nonce())) {
            return;
        }
        switch (message.type()) {
            case AGREE -> {
                // A late answer is as good as a prompt one, as long as nothing has been written since.
                if (message.number() == plain.writtenBytes()) {
                    commit(first.nonce());
                } else if (!holding) {
                    propose();
                }
            }
            case BUSY -> backOff();
            case DECLINE, UNKNOWN -> settle("the server had ended its output or closed before the ends agreed");
            case PROBE, PROPOSE, FOUND -> {}
        }
    }

    @Override
    public void onEnded(SideCall ended) {
        settle("the server's listener closed before the ends agreed");
    }

    private void commit(UUID nonce) {
        hangUp();
        holding = false;
        byte[] marker = Markers.client(nonce, UUID.randomUUID());
        byte[] answer = Markers.server(marker);
        filter.expect(MarkerFilter.AT_END, answer, answer.length);
        limitBytes = Math.min(plain.reader().shareBytes(), MAX_READ_AHEAD_BYTES);
        plain.reader().limit(limitBytes);
        loop().schedule(timer, GROWTH_INTERVAL_NS);
        sendMarker(marker);
    }

    /** An application may stop reading until its writes go out, and those wait for the server's marker. */
    private void growLimit() {
        if (plain.reader().heldBytes() >= MAX_HELD_BYTES) {
            plain.failInput(new IOException("the server agreed to leave the bare socket, but sent "
                    + Syntax.printSize(MAX_HELD_BYTES) + " more there while this end was not reading"));
            return;
        }
        if (plain.reader().heldBytes() >= limitBytes) {
            limitBytes += Math.min(limitBytes, 1 << 20);
            plain.reader().limit(limitBytes);
            plain.refresh();
        }
        loop().schedule(timer, GROWTH_INTERVAL_NS);
    }

    @Override
    void onInput() {
        if (filter.found() != null) {
            timer.cancel();
            beginOpening(true);
        } else if (plain.reader().hasEnded()) {
            // A server that had sent its FIN takes our marker out, and reads on.
            settle("the server ended its output before the ends had found each other");
        }
    }

    @Override
    void beforeWrites(boolean last) {
        if (last && holding) {
            backOff();
        }
    }
}
