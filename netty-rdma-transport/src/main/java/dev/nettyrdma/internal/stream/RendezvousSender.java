package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stats.Counter;
import io.netty.buffer.ByteBuf;
import java.net.ProtocolException;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of a rendezvous: it tells the peer where the next stream bytes lie, and holds them there until the
 * peer says how many it fetched. The stream waits meanwhile, which keeps it in order.
 */
final class RendezvousSender {
    /** A peer that has not yet seen the connection end may still read, and must not find someone else's bytes. */
    private static final long QUARANTINE_NS = 1_000_000_000;

    private enum State {
        IDLE,
        OFFERED,
        CANCELLED
    }

    private final Sender sender;
    private State state = State.IDLE;
    private @Nullable Loop loop;
    private @Nullable Pin pin;
    private @Nullable ByteBuf buffer;
    private int thresholdBytes = Integer.MAX_VALUE;
    private int generation;
    private int offeredBytes;
    private boolean whole;
    private boolean declined;

    RendezvousSender(Sender sender) {
        this.sender = sender;
    }

    void attach(@Nullable Loop current) {
        loop = current;
    }

    void threshold(int bytes) {
        thresholdBytes = bytes;
    }

    void onLinkChange(int linkGeneration) {
        generation = linkGeneration;
        declined = false;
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
    boolean offer(DirectAccess direct, long address, int length, int componentBytes, Pin keys, ByteBuf bytes) {
        if (declined
                || componentBytes < thresholdBytes
                || !direct.canRead()
                || !direct.isRemotelyReadable(address, length)) {
            return false;
        }
        keys.retain();
        pin = keys;
        buffer = bytes.retain();
        offeredBytes = length;
        state = State.OFFERED;
        sender.op(Op.PULL, generation, address, Integer.toUnsignedLong(keys.remoteKey()), length);
        return true;
    }

    void finish(long bytes, boolean neverAgain) throws ProtocolException {
        if (state == State.IDLE || bytes < 0 || bytes > offeredBytes) {
            throw new ProtocolException("the peer claims to have fetched " + bytes + " bytes that were not offered");
        }
        whole = bytes == offeredBytes;
        declined = neverAgain;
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
        Loop current = loop;
        if (current == null) {
            release.run();
            return;
        }
        current.hold();
        current.schedule(
                new Timer(() -> {
                    release.run();
                    current.release();
                }),
                QUARANTINE_NS);
    }

    private Runnable takeRelease() {
        Pin keys = pin;
        ByteBuf bytes = buffer;
        pin = null;
        buffer = null;
        state = State.IDLE;
        return () -> {
            if (keys != null && bytes != null) {
                keys.release();
                bytes.release();
            }
        };
    }
}
