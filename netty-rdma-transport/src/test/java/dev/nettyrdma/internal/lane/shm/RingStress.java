package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.settings.Settings;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.JJ_Result;
import org.openjdk.jcstress.infra.results.ZZ_Result;

/** jcstress races the two ends of a real ring. {@code ./run test --jcstress} runs these. */
public final class RingStress {
    private RingStress() {}

    @JCStressTest
    @Outcome(
            id = {"0, 0", "7, 7"},
            expect = Expect.ACCEPTABLE,
            desc = "No frame yet, or all of it")
    @Outcome(expect = Expect.FORBIDDEN, desc = "A part of a frame")
    @State
    public static class AFrameIsSeenWhole {
        private final Ends ends = new Ends(true);

        @Actor
        public void writer() {
            ends.send(7);
        }

        @Actor
        public void reader(JJ_Result result) {
            ends.read();
            result.r1 = ends.position;
            result.r2 = ends.payload;
        }
    }

    @JCStressTest
    @Outcome(id = "false, false", expect = Expect.FORBIDDEN, desc = "The reader sleeps with a frame waiting")
    @Outcome(expect = Expect.ACCEPTABLE, desc = "The writer rings, or the reader sees the frame")
    @State
    public static class NoWakeUpForAFrameIsLost {
        private final Ends ends = new Ends(true);

        @Actor
        public void writer(ZZ_Result result) {
            ends.send(7);
            result.r1 = ends.ring.takeWakeRequest(Ring.WAKE_ON_FRAME);
        }

        @Actor
        public void reader(ZZ_Result result) {
            ends.ring.requestWake(Ring.WAKE_ON_FRAME);
            result.r2 = ends.reader.nextWord() != 0;
        }
    }

    @JCStressTest
    @Outcome(id = "false, false", expect = Expect.FORBIDDEN, desc = "The writer sleeps although there is room")
    @Outcome(expect = Expect.ACCEPTABLE, desc = "The reader rings, or the writer sees the room")
    @State
    public static class NoWakeUpForRoomIsLost {
        private final Ends ends = new Ends(true).filled();

        @Actor
        public void reader(ZZ_Result result) {
            ends.read();
            result.r1 = ends.ring.takeWakeRequest(Ring.WAKE_ON_ROOM);
        }

        @Actor
        public void writer(ZZ_Result result) {
            ends.ring.requestWake(Ring.WAKE_ON_ROOM);
            result.r2 = ends.writer.refreshHead();
        }
    }

    @JCStressTest
    @Outcome(id = "1, 1", expect = Expect.ACCEPTABLE, desc = "The frame as it was written")
    @Outcome(expect = Expect.FORBIDDEN, desc = "The writer reused the record while it was being read")
    @State
    public static class ARecordIsReusedOnlyOnceItIsRead {
        private final Ends ends = new Ends(true).filled();

        @Actor
        public void reader(JJ_Result result) {
            ends.read();
            result.r1 = ends.position;
            result.r2 = ends.payload;
        }

        @Actor
        public void writer() {
            // A writer owns all that lies before the head that it has seen.
            if (ends.writer.refreshHead()) {
                Mem.putLong(ends.ring.at(0) + Ring.LINE_BYTES, 2);
            }
        }
    }

    @JCStressTest
    @Outcome(
            id = {"false, false", "true, true"},
            expect = Expect.ACCEPTABLE,
            desc = "Still in the ring, or handed back")
    @Outcome(expect = Expect.FORBIDDEN, desc = "A refused frame was taken for delivered")
    @State
    public static class ARefusedFrameGoesBack {
        private final Ends ends = new Ends(false).filled();

        @Actor
        public void reader() {
            ends.read();
        }

        @Actor
        public void writer(ZZ_Result result) {
            result.r1 = ends.writer.refreshHead();
            result.r2 = ends.kept;
        }
    }

    private static final class Ends implements LinkOwner {
        private static final int BYTES = 1024;

        private final MemorySegment memory = Arena.ofAuto().allocate(BYTES + 2L * Ring.LINE_BYTES, Ring.LINE_BYTES);
        final Ring ring =
                new Ring(memory.address(), BYTES, memory.address() + BYTES, memory.address() + BYTES + Ring.LINE_BYTES);
        final RingWriter writer = new RingWriter(ring, this);
        final RingReader reader = new RingReader(ring, this);
        private final boolean takes;
        long position;
        long payload;
        boolean kept;

        Ends(boolean takes) {
            this.takes = takes;
        }

        Ends filled() {
            send(1);
            return this;
        }

        void send(long value) {
            long frame = writer.claim(true);
            Mem.putLong(frame + Frame.HEADER_BYTES, value);
            Frame.write(frame, Frame.DATA, 0, Long.BYTES, value, 0, 0);
            writer.commit(Long.BYTES);
        }

        void read() {
            reader.read(BYTES, 1);
        }

        @Override
        public boolean onFrame(long frame, int length) {
            position = Frame.position(frame);
            payload = Mem.getLong(frame + Frame.HEADER_BYTES);
            return takes;
        }

        @Override
        public void keep(int stream, int type, long start, long address, int length) {
            kept = true;
        }

        @Override
        public void onConnected() {}

        @Override
        public void onWritable() {}

        @Override
        public void onFailed(LaneException cause) {
            throw new AssertionError(cause);
        }

        @Override
        public Loop loop() {
            throw new UnsupportedOperationException();
        }

        @Override
        public Settings settings() {
            throw new UnsupportedOperationException();
        }

        @Override
        public InetAddress localAddress() {
            throw new UnsupportedOperationException();
        }

        @Override
        public InetAddress remoteAddress() {
            throw new UnsupportedOperationException();
        }
    }
}
