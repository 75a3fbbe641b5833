package dev.nettyrdma.testing;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.buffer.ByteBuf;
import io.netty.util.internal.PlatformDependent;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;

/** The least that owns a link: it sends a known stream, checks the peer's, and acknowledges only when asked to. */
public final class StreamOwner implements LinkOwner {
    private static final int PERIOD = 1_000_003;
    private static final byte[] PATTERN = new byte[PERIOD + Frame.MAX_PAYLOAD_BYTES];
    private static final AtomicInteger NEXT_SEED = new AtomicInteger();

    static {
        new Random(1).nextBytes(PATTERN);
        System.arraycopy(PATTERN, 0, PATTERN, PERIOD, PATTERN.length - PERIOD);
        System.arraycopy(PATTERN, 0, PATTERN, 2 * PERIOD, PATTERN.length - 2 * PERIOD);
    }

    public final List<ByteBuf> taken = new ArrayList<>();

    public Link link;
    public StreamOwner peer;
    public InetAddress peerAddress = InetAddress.getLoopbackAddress();
    public IntSupplier frameBytes = () -> Integer.MAX_VALUE;
    /** Each is thrown once, by the callback that it is named after. */
    public Throwable fromFrameDone;

    public Throwable fromWaitBegan;
    public Throwable fromFailed;
    public boolean acknowledges = true;
    public boolean takesPayloads;

    public boolean connected;
    public LaneException failure;
    public long target;
    public long sent;
    public long received;
    public long acked;
    /** Every byte before this was acknowledged or handed back. */
    public long safe;

    private final Loop loop;
    private final Settings settings;
    private final InetAddress address;
    private final int seed = NEXT_SEED.addAndGet(7919);
    private final Task ack = new Task(this::burst);
    private final List<String> breaches = new ArrayList<>();
    private boolean ackDue;
    private boolean closed;

    public StreamOwner(Loop loop, Settings settings, InetAddress address) {
        this.loop = loop;
        this.settings = settings;
        this.address = address;
    }

    public boolean isSettled() {
        return connected || failure != null;
    }

    public void send(long bytes) {
        target += bytes;
        burst();
    }

    public void acknowledge() {
        ackDue = true;
        burst();
    }

    /** Writes this end's stream, from {@code position}, to memory. */
    public void fill(long position, long to, int length) {
        Mem.copy(PATTERN, index(position), to, length);
    }

    public boolean matches(long position, long from, int length) {
        var expected = MemorySegment.ofArray(PATTERN).asSlice(index(position), length);
        return Mem.segment(from, length).mismatch(expected) < 0;
    }

    /** Writes the header of the next data frame, and counts its payload as sent. */
    public void writeHeader(long frame, int length) {
        Frame.write(frame, Frame.DATA, 0, length, sent, acknowledges ? received : 0, 0);
        sent += length;
        target = Math.max(target, sent);
    }

    public void close() {
        if (!closed) {
            link.handBack(0);
            link.close();
            closed = true;
            check(safe == sent, "bytes from " + safe + " to " + sent + " were neither acknowledged nor handed back");
        }
    }

    public void assertContractKept() {
        assertEquals(List.of(), breaches);
    }

    @Override
    public Loop loop() {
        return loop;
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public InetAddress localAddress() {
        return address;
    }

    @Override
    public InetAddress remoteAddress() {
        return peerAddress;
    }

    @Override
    public void onConnected() {
        check(!closed && !connected, "onConnected came late or twice");
        connected = true;

        burst();
    }

    @Override
    public boolean onFrame(long frame, int length) {
        check(!closed, "onFrame came after close");
        int payloadBytes = Frame.length(frame);
        if (Frame.type(frame) == Frame.DATA) {
            check(Frame.position(frame) == received, "a frame is out of order");
            check(peer.matches(received, frame + Frame.HEADER_BYTES, payloadBytes), "a payload is wrong");
            received += payloadBytes;
            ByteBuf payload = takesPayloads ? link.direct().takePayload() : null;
            if (payload != null) {
                taken.add(payload);
            }
        }
        if ((Frame.flags(frame) & Frame.ACK_NOW) != 0 && acknowledges) {
            ackDue = true;
            loop.defer(ack);
        }
        onPeerReceived(Frame.received(frame));
        return true;
    }

    @Override
    public void onFrameDone(int payloadBytes) {
        Throwable thrown = fromFrameDone;
        fromFrameDone = null;
        throwIfSet(thrown);
    }

    @Override
    public void onWaitBegan() {
        Throwable thrown = fromWaitBegan;
        fromWaitBegan = null;
        throwIfSet(thrown);
    }

    @Override
    public void onWritable() {
        check(!closed, "onWritable came after close");
        burst();
    }

    @Override
    public void onFailed(LaneException cause) {
        check(!closed, "onFailed came after close");
        failure = failure == null ? cause : failure;
        Throwable thrown = fromFailed;
        fromFailed = null;
        throwIfSet(thrown);
    }

    private static void throwIfSet(Throwable thrown) {
        if (thrown != null) {
            PlatformDependent.throwException(thrown);
        }
    }

    private void onPeerReceived(long position) {
        if (position > acked) {
            acked = position;
            safe = Math.max(safe, position);
            link.onPeerReceived(0, position);
        }
    }

    @Override
    public void keep(int stream, int type, long position, long payload, int length) {
        check(!closed && type == Frame.DATA && position == safe, "keep came late or out of order");
        check(matches(position, payload, length), "a kept payload is wrong");
        safe = position + length;
    }

    @Override
    public String toString() {
        return "[sent " + sent + " of " + target + ", acked " + acked + ", received " + received + ", " + failure + "]";
    }

    private void burst() {
        if (closed || !connected) {
            return;
        }
        long header = ackDue ? link.claimHeader() : 0;
        if (header != 0) {
            ackDue = false;
            Frame.write(header, Frame.ACK, 0, 0, sent, received, 0);
            link.commit(0);
        }
        for (long frame; sent < target && (frame = link.claim()) != 0; ) {
            int length = (int) Math.min(target - sent, Math.min(frameBytes.getAsInt(), link.claimedPayloadBytes()));
            fill(sent, frame + Frame.HEADER_BYTES, length);
            writeHeader(frame, length);
            link.commit(length);
        }
        link.flush();
    }

    private int index(long position) {
        return (int) ((position + seed) % PERIOD);
    }

    /** Callbacks must not throw, so a breach waits for the end of the test. */
    private void check(boolean kept, String breach) {
        if (!kept && breaches.size() < 10) {
            breaches.add(breach);
        }
    }
}
