package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stats.Counter;
import io.netty.buffer.ByteBuf;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a rendezvous: it tells the peer where the next stream bytes lie, and holds them there until the
 * peer says how many it fetched. The stream waits meanwhile, which keeps it in order.
 */
final class RendezvousSender {
    /**
     * How long offered memory is kept after the connection ends. The peer may still be reading it, and must not see it
     * reused.
     */
    private static final long QUARANTINE_NS = 1_000_000_000;

    private enum State {
        IDLE,
        OFFERED,
        CANCELLED
    }

    private final StreamContext context;
    private final Sender sender;
    private State state = State.IDLE;

    /** One for each rail that the peer may read on. */
    private List<Pin> pins = List.of();

    private @Nullable ByteBuf buffer;
    private int thresholdBytes = Integer.MAX_VALUE;
    /** The generation of the link on which the peer wants no more offers. */
    private int declinedGeneration = -1;

    private int offeredBytes;
    private boolean whole;

    RendezvousSender(StreamContext context, Sender sender) {
        this.context = context;
        this.sender = sender;
    }

    void threshold(int bytes) {
        thresholdBytes = bytes;
    }

    boolean isPending() {
        return state != State.IDLE;
    }

    /** Asks the peer to stop early, so that the stream can end even if the peer is not reading. */
    void cancel() {
        if (state == State.OFFERED) {
            state = State.CANCELLED;
            sender.op(Op.PULL_CANCEL, 0, 0, 0, 0);
        }
    }

    /** Whether the peer fetched all of the last offer. */
    boolean wasWhole() {
        return whole;
    }

    /** Offers {@code length} bytes of a component of {@code componentBytes}, if a rendezvous suits it. */
    boolean offer(StreamAccess direct, long address, int length, int componentBytes, Pin pin, ByteBuf bytes) {
        if (declinedGeneration == context.generation()
                || componentBytes < thresholdBytes
                || !direct.canRead()
                || !direct.knownMemory().isRemotelyReadable(address, length)) {
            return false;
        }
        List<Pin> held = new ArrayList<>();
        Map<Integer, Integer> keys = new HashMap<>();
        direct.registrars().forEach((rail, registrar) -> {
            Pin own = direct.knownMemory().pinAlso(pin, registrar, address);
            if (own != null) {
                held.add(own);
                keys.put(rail, own.remoteKey());
            }
        });
        if (keys.isEmpty()) {
            return false;
        }
        pins = held;
        buffer = bytes.retain();
        offeredBytes = length;
        state = State.OFFERED;
        sender.op(Op.PULL, context.generation(), address, RailKeys.send(sender, keys), length);
        return true;
    }

    void finish(long bytes, boolean neverAgain) throws ProtocolException {
        if (state == State.IDLE || bytes < 0 || bytes > offeredBytes) {
            throw new ProtocolException("the peer claims to have fetched " + bytes + " bytes that were not offered");
        }
        whole = bytes == offeredBytes;
        declinedGeneration = neverAgain ? context.generation() : -1;
        if (bytes > 0) {
            sender.counters().increment(Counter.RENDEZVOUS_SENDS);
        }
        takeRelease().run();
    }

    void abandon() {
        if (state == State.IDLE) {
            return;
        }
        Runnable release = takeRelease();
        if (!context.isAttached()) {
            release.run();
            return;
        }
        Loop current = context.loop();
        current.hold();
        current.schedule(
                new Timer(() -> {
                    release.run();
                    current.release();
                }),
                QUARANTINE_NS);
    }

    private Runnable takeRelease() {
        List<Pin> held = pins;
        ByteBuf bytes = buffer;
        pins = List.of();
        buffer = null;
        state = State.IDLE;
        return () -> {
            held.forEach(Pin::release);
            if (bytes != null) {
                bytes.release();
            }
        };
    }
}
