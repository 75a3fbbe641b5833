package dev.nettyrdma.internal.lane.tcp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.IoHandlerContext;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FramedSocketTest {
    private static final int FIRST_PAYLOAD_BYTES = 5;
    private static final int TAIL_BYTES = 40;
    private static final int STAGED_BYTES = 2 * Frame.HEADER_BYTES + FIRST_PAYLOAD_BYTES;

    @Test
    void payloadSentInPlaceSurvivesWhereverTheKernelStops() throws IOException {
        byte[] stream = new byte[STAGED_BYTES + TAIL_BYTES];
        new Random(1).nextBytes(stream);
        for (int accepted = 0; accepted <= stream.length; accepted++) {
            var kernel = new Kernel(accepted);
            var loop = new Loop(
                    kernel, () -> 0, new Settings(), RdmaRuntime.get().stats().acquire());
            var socket = new FramedSocket(kernel, false);
            try (Arena arena = Arena.ofConfined()) {
                socket.attach(loop, kernel);
                int first = Frame.HEADER_BYTES + FIRST_PAYLOAD_BYTES;
                Mem.copy(stream, 0, socket.claim(), first);
                socket.commit(FIRST_PAYLOAD_BYTES);
                Mem.copy(stream, first, socket.claim(), Frame.HEADER_BYTES);
                MemorySegment tail = arena.allocate(TAIL_BYTES);
                MemorySegment.copy(stream, STAGED_BYTES, tail, JAVA_BYTE, 0, TAIL_BYTES);
                socket.commitFrom(tail.address(), TAIL_BYTES);
                assertThat(kernel.sent.size()).isEqualTo(accepted);
                assertThat(socket.claim() == 0).as("busy").isEqualTo(accepted < stream.length);

                // The write is complete, so its buffer is the user's again.
                tail.fill((byte) 0);
                kernel.drain();

                assertThat(kernel.sent.toByteArray()).as("cut at %d", accepted).isEqualTo(stream);
            } finally {
                socket.close(false);
                loop.close();
            }
        }
    }

    /** A socket that takes a set number of bytes, and the rest once it is drained. */
    private static final class Kernel implements StreamSocket, Selector, Selector.Watch, ControlSocket.Listener {
        final ByteArrayOutputStream sent = new ByteArrayOutputStream();
        private int roomBytes;
        private int interest;
        private Selector.Listener watcher;

        Kernel(int roomBytes) {
            this.roomBytes = roomBytes;
        }

        void drain() {
            roomBytes = Integer.MAX_VALUE;
            watcher.onReady(interest & Selector.WRITE);
        }

        @Override
        public int write(long address, int length) {
            byte[] taken = new byte[Math.min(length, roomBytes)];
            Mem.copy(address, taken, 0, taken.length);
            sent.writeBytes(taken);
            roomBytes -= taken.length;
            return taken.length;
        }

        @Override
        public int writeGathered(long vectors, int count) {
            int written = 0;
            for (long vector = vectors; vector < vectors + 16L * count; vector += 16) {
                written += write(Mem.getLong(vector), (int) Mem.getLong(vector + 8));
            }
            return written;
        }

        @Override
        public Watch watch(Loop loop, Selector.Listener listener) {
            return watch(0, listener);
        }

        @Override
        public Watch watch(int fd, Selector.Listener listener) {
            watcher = listener;
            return this;
        }

        @Override
        public void interest(int events) {
            interest = events;
        }

        @Override
        public void onSocketEnd(IOException cause) {
            throw new AssertionError("the socket ended", cause);
        }

        @Override
        public int read(long address, int length) {
            return 0;
        }

        @Override
        public InetAddress localAddress() {
            return InetAddress.getLoopbackAddress();
        }

        @Override
        public InetAddress remoteAddress() {
            return InetAddress.getLoopbackAddress();
        }

        @Override
        public int select(IoHandlerContext context) {
            return 0;
        }

        @Override
        public void onSocketFrame(long frame, int length) {}

        @Override
        public void onSocketWritable() {}

        @Override
        public void wakeup() {}

        @Override
        public void close() {}

        @Override
        public void close(boolean reset) {}
    }
}
