package dev.nettyrdma.testing;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.fail;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.netty.EpollSelector;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.util.concurrent.ThreadAwareExecutor;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;

/** Real loops and links, all turned by the test's own thread. A loop that is paused is a stopped peer. */
public final class LinkRig implements AutoCloseable {
    /** The addresses of the guest's two devices. The tests give the simulated devices the same. */
    public static final InetAddress FIRST = InetAddress.ofLiteral("192.0.2.1");

    public static final InetAddress SECOND = InetAddress.ofLiteral("192.0.2.2");

    private static final long TIMEOUT_NS = TimeUnit.SECONDS.toNanos(Await.LIMIT_SECONDS);

    public record Pair(StreamOwner client, StreamOwner server) {}

    private record Turning(Loop loop, LoopDriver driver, IoHandler epoll) {}

    public final Settings loopSettings = new Settings().parse(LoopDriver.SPIN, "0");
    public final Settings settings = new Settings();

    /** Whether ends grant frame credit. Without it they behave as the first release, which overruns a receiver. */
    public boolean frameCredit = true;

    private final List<Turning> loops = new ArrayList<>();
    private final Set<Loop> paused = new HashSet<>();
    private final List<StreamOwner> owners = new ArrayList<>();

    private final LaneProvider lane;
    private LongSupplier clock = System::nanoTime;

    public LinkRig(LaneProvider lane) {
        this.lane = lane;
    }

    /** Returns why no device can carry the lane under these settings, or null if one can. */
    public static LaneException refusal(Lane lane, Settings settings) {
        try {
            RdmaRuntime.get().nicLane(lane).choose(RdmaRuntime.get().devices().scan(), settings);
            return null;
        } catch (IOException e) {
            return (LaneException) e;
        }
    }

    public Loop newLoop() {
        IoHandler epoll = EpollIoHandler.newFactory().newHandler(new ThreadAwareExecutor() {
            @Override
            public boolean isExecutorThread(Thread thread) {
                return true;
            }

            @Override
            public void execute(Runnable task) {
                task.run();
            }
        });
        epoll.initialize();
        Loop loop = new Loop(
                new EpollSelector(epoll),
                () -> clock.getAsLong(),
                loopSettings,
                RdmaRuntime.get().stats().acquire());
        loops.add(new Turning(loop, new LoopDriver(loop), epoll));
        return loop;
    }

    public StreamOwner open(Loop loop, InetAddress address, byte[] offer) throws LaneException {
        StreamOwner owner = new StreamOwner(loop, settings, address);
        owner.link = open(owner, offer);
        owners.add(owner);
        return owner;
    }

    /** Opens a link that the caller closes. */
    public Link open(LinkOwner owner, byte[] offer) throws LaneException {
        CompletableFuture<LaneProvider.Prepared> prepared = lane.prepare(owner, offer);
        boolean wasPaused = paused.remove(owner.loop());
        await(prepared::isDone);
        if (wasPaused) {
            pause(owner.loop());
        }
        if (prepared.isCompletedExceptionally()) {
            throw (LaneException) prepared.exceptionNow();
        }
        return prepared.resultNow().open(owner);
    }

    /** Returns two ends that have begun to connect. */
    public Pair start(Loop clientLoop, Loop serverLoop) throws LaneException {
        StreamOwner server = open(serverLoop, SECOND, null);
        StreamOwner client = open(clientLoop, FIRST, server.link.address());
        return join(client, server);
    }

    public Pair join(StreamOwner client, StreamOwner server) throws LaneException {
        client.peer = server;
        server.peer = client;
        client.link.connect(addressOf(server));
        server.link.connect(addressOf(client));
        return new Pair(client, server);
    }

    /** The first window is an address's last field. */
    private byte[] addressOf(StreamOwner end) {
        byte[] address = end.link.address();
        return frameCredit ? address : Arrays.copyOf(address, address.length - Short.BYTES);
    }

    public Pair connect(Loop clientLoop, Loop serverLoop) throws LaneException {
        Pair pair = start(clientLoop, serverLoop);
        await(() -> pair.client.isSettled() && pair.server.isSettled());
        for (StreamOwner end : List.of(pair.client, pair.server)) {
            if (end.failure != null) {
                throw end.failure;
            }
        }
        return pair;
    }

    public Pair connect() throws LaneException {
        return connect(newLoop(), newLoop());
    }

    public void pause(Loop loop) {
        paused.add(loop);
    }

    public void resume(Loop loop) {
        paused.remove(loop);
    }

    /** Moves the loops' clock on, and leaves it standing until the links are closed. */
    public void stopClockAfter(Duration time) {
        long nowNs = clock.getAsLong() + time.toNanos();
        clock = () -> nowNs;
    }

    /** Sends, and waits until the peer has checked every byte. */
    public void transfer(StreamOwner from, long bytes) {
        from.send(bytes);
        awaitDelivery(from);
    }

    public void awaitDelivery(StreamOwner from) {
        await(() -> from.peer.received == from.target || from.failure != null || from.peer.failure != null);
        if (from.peer.received != from.target) {
            fail(from.failure != null ? from.failure : from.peer.failure);
        }
    }

    public void await(BooleanSupplier condition) {
        long startNs = System.nanoTime();
        boolean idle = false;
        while (!condition.getAsBoolean()) {
            assertFalse(System.nanoTime() - startNs > TIMEOUT_NS, () -> "timed out: " + owners);
            idle = turn(idle) == 0;
        }
    }

    /** Turns the loops for long enough that they go to sleep. */
    public void idle() {
        long startNs = System.nanoTime();
        await(() -> System.nanoTime() - startNs > TimeUnit.MILLISECONDS.toNanos(50));
    }

    /** Closes every link, and waits until the adapter has let go of them. */
    public void closeLinks() {
        paused.clear();
        clock = System::nanoTime;
        owners.forEach(StreamOwner::close);
        await(() -> loops.stream().noneMatch(turning -> turning.loop.isHeld()));
    }

    @Override
    public void close() {
        closeLinks();
        for (Turning turning : loops) {
            turning.loop.close();
            turning.epoll.prepareToDestroy();
            turning.epoll.destroy();
        }
        loops.clear();
        owners.forEach(StreamOwner::assertContractKept);
    }

    private int turn(boolean mayBlock) {
        int events = 0;
        for (Turning turning : loops) {
            if (!paused.contains(turning.loop)) {
                events += turning.driver.run(new Nap(mayBlock ? System.nanoTime() + 100_000 : 0));
            }
        }
        return events;
    }

    private record Nap(long deadlineNanos) implements IoHandlerContext {
        @Override
        public boolean canBlock() {
            return deadlineNanos != 0;
        }

        @Override
        public long delayNanos(long nowNs) {
            return 100_000;
        }
    }
}
