package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Payload;
import dev.nettyrdma.examples.worker.Side;
import dev.nettyrdma.examples.worker.Worker;
import io.aeron.Aeron;
import io.aeron.CommonContext;
import io.aeron.ExclusivePublication;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.FragmentHandler;
import io.aeron.logbuffer.Header;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.UnsafeBuffer;

/** Aeron IPC: exclusive publications, busy spinning, and the media driver in the server's process. */
final class AeronPair implements Contender {
    private static final int TO_SERVER = 1;
    private static final int TO_CLIENT = 2;
    /** A message of this length ends a run, and the server echoes it. */
    private static final int END_BYTES = 1;

    private final Worker server;
    private final Worker client;

    AeronPair(List<String> jvmFlags) throws IOException {
        List<String> flags = new ArrayList<>(jvmFlags);
        flags.add("--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED");
        server = new Worker(flags);
        client = new Worker(flags);
    }

    @Override
    public Map<Metric, Double> roundTrips(Duration duration) throws IOException {
        RoundTrips trips = trial(true, side -> {
            End end = side.last(End.class);
            DirectBuffer message = new UnsafeBuffer(ByteBuffer.allocateDirect(PING_BYTES));
            RoundTripTimer timer = RoundTripTimer.withLeadIn(duration);
            do {
                timer.sent();
                end.send(message, 0, PING_BYTES);
                end.receive();
            } while (timer.received());
            end.finish(message);
            return timer.result("Aeron IPC");
        });
        return Metric.percentiles(trips);
    }

    @Override
    public double messagesPerSecond(int size, Duration duration) throws IOException {
        return trial(false, side -> {
            End end = side.last(End.class);
            DirectBuffer message = new UnsafeBuffer(ByteBuffer.allocateDirect(size));
            int batch = Math.max(1, (1 << 16) / size);
            long messages = 0;
            long startNs = System.nanoTime();
            do {
                for (int i = 0; i < batch; i++) {
                    end.send(message, 0, size);
                }
                messages += batch;
            } while (System.nanoTime() - startNs < duration.toNanos());
            end.finish(message);
            return messages * 1e9 / (System.nanoTime() - startNs);
        });
    }

    private <R> R trial(boolean echo, Worker.Call<R> measurement) throws IOException {
        String directory = server.call(AeronPair::startDriver);
        server.run(side -> side.own(new End(directory, TO_CLIENT, TO_SERVER, echo)));
        client.run(side -> side.own(new End(directory, TO_SERVER, TO_CLIENT, false)));
        Worker.Reply<Integer> served = server.start(side -> side.last(End.class).serve());
        R result = client.call(measurement);
        served.get();
        client.reset();
        server.reset();
        return result;
    }

    private static String startDriver(Side side) {
        MediaDriver.Context context = new MediaDriver.Context()
                .threadingMode(ThreadingMode.SHARED)
                .ipcTermBufferLength(16 << 20)
                .ipcMtuLength(65504)
                // Otherwise a short run is mostly page faults.
                .termBufferSparseFile(false)
                .dirDeleteOnShutdown(true);
        return side.own(MediaDriver.launchEmbedded(context)).aeronDirectoryName();
    }

    @Override
    public List<Worker> workers() {
        return List.of(client, server);
    }

    private static final class End implements FragmentHandler, AutoCloseable {
        private static final long STALL_NS = TimeUnit.SECONDS.toNanos(30);

        private final Aeron aeron;
        private final ExclusivePublication out;
        private final Subscription in;
        private final boolean echo;
        private boolean ended;
        private int sum;
        private long stalledSinceNs;

        End(String directory, int outStream, int inStream, boolean echo) {
            aeron = Aeron.connect(
                    new Aeron.Context().aeronDirectoryName(directory).preTouchMappedMemory(true));
            out = aeron.addExclusivePublication(CommonContext.IPC_CHANNEL, outStream);
            in = aeron.addSubscription(CommonContext.IPC_CHANNEL, inStream);
            this.echo = echo;
        }

        void send(DirectBuffer message, int offset, int length) {
            long position;
            for (long spins = 0; (position = out.offer(message, offset, length)) < 0; spins++) {
                if (position == Publication.CLOSED) {
                    throw new IllegalStateException("the Aeron publication is closed");
                }
                spin(spins);
            }
        }

        void receive() {
            for (long spins = 0; in.poll(this, 16) == 0; spins++) {
                spin(spins);
            }
        }

        /** Returns once the server has read everything. */
        void finish(DirectBuffer message) {
            send(message, 0, END_BYTES);
            receive();
        }

        int serve() {
            while (!ended) {
                receive();
            }
            return sum;
        }

        @Override
        public void onFragment(DirectBuffer buffer, int offset, int length, Header header) {
            for (int i = 0; i < length; i += Payload.CACHE_LINE_BYTES) {
                sum += buffer.getByte(offset + i);
            }
            boolean serving = in.streamId() == TO_SERVER;
            ended = length == END_BYTES;
            if (serving && (echo || ended)) {
                send(buffer, offset, length);
            }
        }

        private void spin(long spins) {
            Thread.onSpinWait();
            if (spins == 1 << 16) {
                stalledSinceNs = System.nanoTime();
            } else if (spins > 1 << 16 && System.nanoTime() - stalledSinceNs > STALL_NS) {
                throw new IllegalStateException("the Aeron peer has stopped");
            }
        }

        @Override
        public void close() {
            aeron.close();
        }
    }
}
