package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Poller;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.SharedMemory;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import java.io.IOException;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One end of a pair of rings. It owns the mapping and the doorbell. */
final class ShmLink implements Link {
    /** A poll stops here, so that the application reads the bytes while they are still in the cache. */
    private static final int MAX_BYTES_PER_POLL = 128 * 1024;

    /** The same for small frames, each of which brings the objects of its connection into the cache. */
    private static final int MAX_FRAMES_PER_POLL = 128;
    /** A smaller frame that ends a spin is probably a request or a reply, with nothing behind it. */
    private static final int LONE_FRAME_BYTES = 2048;
    /**
     * The reader checks for a waiting writer once in this many bytes. A writer waits only when over half the ring is
     * full.
     */
    private static final int ROOM_STEP_BYTES = ShmLane.MIN_RING_BYTES / 4;
    /** A ring that is not written for a whole interval of this length gives its pages back. */
    private static final long TRIM_AFTER_NS = 1_000_000_000;

    private final LinkOwner owner;
    private final MappingBudget mappings;
    private final Loop loop;
    private final Counters counters;
    private final ShmHandshake handshake;
    private @Nullable Rings rings;

    ShmLink(LinkOwner owner, ShmHandshake handshake, MappingBudget mappings) {
        this.mappings = mappings;
        this.owner = owner;
        this.handshake = handshake;
        loop = owner.loop();
        counters = loop.stats().of(Lane.SHM, Counters.NO_DEVICE);
    }

    @Override
    public Lane lane() {
        return Lane.SHM;
    }

    @Override
    public Counters counters() {
        return counters;
    }

    @Override
    public byte[] address() {
        return handshake.address();
    }

    @Override
    public void connect(byte[] peerAddress) throws LaneException {
        try {
            rings = new Rings(handshake.complete());
            rings.doorbell.listen(loop, rings::onDoorbell);
        } catch (IOException e) {
            throw ShmLane.setupFailure(e);
        }
        loop.activate(rings);
        owner.onConnected();
    }

    @Override
    public boolean needsProof() {
        return false;
    }

    @Override
    public Map<String, String> details() {
        return Map.of("ringSize", Syntax.printSize(handshake.ringBytes()));
    }

    @Override
    public long claim() {
        return rings().claim(true);
    }

    @Override
    public long claimHeader() {
        return rings().claim(false);
    }

    @Override
    public int claimedPayloadBytes() {
        return rings().writer.claimedPayloadBytes();
    }

    @Override
    public void commit(int payloadBytes) {
        rings().writer.commit(payloadBytes);
    }

    @Override
    public void flush() {
        if (rings != null) {
            rings.flush();
        }
    }

    @Override
    public void onPeerReceived(int stream, long position) {
        // The ring's head already shows what the peer has.
    }

    @Override
    public boolean handBack(int stream) {
        return rings().writer.handBack(stream);
    }

    @Override
    public boolean needsAcks() {
        return false;
    }

    @Override
    public void drain() {
        if (rings != null) {
            rings.drain();
        }
    }

    @Override
    public void close() {
        handshake.close();
        mappings.release();
        if (rings != null) {
            rings.close();
        }
    }

    private Rings rings() {
        return Objects.requireNonNull(rings);
    }

    private final class Rings extends Poller {
        final RingWriter writer;
        final Doorbell doorbell;
        private final long mapping;
        private final Ring in;
        private final Ring out;
        private final RingReader reader;

        private final Timer trimTimer = new Timer(this::trimIfIdle);

        private long flushedTail;
        private long blockedAtHead;
        private long tailAtLastTrim;

        private boolean blocked;
        private boolean stopped;

        Rings(ShmHandshake.Result shared) {
            mapping = shared.mapping();
            doorbell = new Doorbell(shared.socket());
            in = Ring.writtenBy(!handshake.isServer(), mapping, handshake.ringBytes());
            out = Ring.writtenBy(handshake.isServer(), mapping, handshake.ringBytes());
            writer = new RingWriter(out, owner);
            reader = new RingReader(in, owner);
        }

        long claim(boolean withPayload) {
            long frame = stopped ? 0 : writer.claim(withPayload);
            if (frame == 0 && !stopped) {
                if (!blocked) {
                    counters.increment(Counter.BUFFER_STALLS);
                }
                blocked = true;
                blockedAtHead = writer.head();
                loop.activate(this);
            }
            return frame;
        }

        void flush() {
            if (writer.tail() != flushedTail && !stopped) {
                flushedTail = writer.tail();
                wakePeer(Ring.WAKE_ON_FRAME);
                writer.prepare();
                loop.activate(this);
                if (!trimTimer.isScheduled()) {
                    loop.schedule(trimTimer, TRIM_AFTER_NS);
                }
            }
        }

        private void wakePeer(long reason) {
            if (out.takeWakeRequest(reason)) {
                doorbell.ring();
            }
        }

        @Override
        protected int poll() {
            int work = 0;
            long word = reader.nextWord();
            if (word != 0 && !stopped) {
                Mem.prefetch(in.at(reader.head() + Ring.LINE_BYTES));
                // Hand a lone frame over without looking at the next record, which would be one more cache miss.
                work = read(
                        MAX_BYTES_PER_POLL,
                        loop.isSpinning() && (int) word < LONE_FRAME_BYTES ? 1 : MAX_FRAMES_PER_POLL);
            }

            if (blocked && !stopped) {
                work += lookForRoom();
            }
            return work;
        }

        void drain() {
            if (!stopped) {
                read(in.bytes(), Integer.MAX_VALUE);
            }
        }

        private int read(int maxBytes, int maxFrames) {
            long start = reader.head();
            int frames = reader.read(maxBytes, maxFrames);
            if (frames < 0) {
                long word = reader.nextWord();
                fail("a record in shared memory claims a length of " + (int) word + " in lap "
                        + (word >>> Integer.SIZE));
                return 1;
            }
            if (start / ROOM_STEP_BYTES != reader.head() / ROOM_STEP_BYTES) {
                wakePeer(Ring.WAKE_ON_ROOM);
            }
            return frames;
        }

        private int lookForRoom() {
            writer.refreshHead();
            if (writer.head() != blockedAtHead) {
                blocked = false;
                owner.onWritable();
                return 1;
            }
            if (writer.isCorrupt()) {
                fail("the reader's index in shared memory is out of range");
            }
            return 0;
        }

        @Override
        protected void arm() {
            doorbell.prepareToSleep();
            in.requestWake(Ring.WAKE_ON_FRAME | (blocked ? Ring.WAKE_ON_ROOM : 0));
        }

        @Override
        protected void disarm() {
            in.cancelWake();
        }

        void onDoorbell() {
            if (!stopped) {
                loop.activate(this);
            }
        }

        private void trimIfIdle() {
            if (writer.tail() != tailAtLastTrim || !writer.trim()) {
                tailAtLastTrim = writer.tail();
                loop.schedule(trimTimer, TRIM_AFTER_NS);
            }
        }

        private void fail(String problem) {
            stopped = true;
            owner.onFailed(new LaneException(Reason.PROTOCOL, problem));
        }

        void close() {
            stopped = true;
            loop.deactivate(this);
            trimTimer.cancel();

            doorbell.close();
            SharedMemory.unmap(mapping, Ring.fileBytes(handshake.ringBytes()));
        }
    }
}
