package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;

/** Both ends of one connection, on two loops of this process, and what tests do with them. */
abstract class Ends {
    static final int KIB = 1 << 10;
    static final int MIB = 1 << 20;
    /** Tags a test of zero-copy receive that cannot have SRD reorder, since a packet that comes early is copied. */
    static final String IN_ORDER = "in-order";
    /** The bytes of the stream, the same in both directions. */
    static final Traffic TRAFFIC = new Traffic(5);

    final Fabric fabric;
    final Checker atServer = new Checker(TRAFFIC);
    final Checker atClient = new Checker(TRAFFIC);
    Rig rig;
    RdmaSocketChannel client;
    RdmaSocketChannel server;
    /** How much of the client's stream has been made. */
    long streamBytes;

    private final Deque<AutoCloseable> owned = new ArrayDeque<>();
    private final Map<Counter, Long> marks = new EnumMap<>(Counter.class);
    private RdmaArena arena;

    Ends(Fabric fabric) {
        this.fabric = fabric;
    }

    final void connect(String... more) throws Exception {
        List<String> settings = new ArrayList<>(
                List.of("lanes=" + fabric.lane().label() + "," + fabric.other().label()));
        settings.addAll(List.of(more));
        rig = new Rig(onDevice("rxe1", settings), onDevice("rxe0", settings));
        rig.client.option(ChannelOption.CONNECT_TIMEOUT_MILLIS, Await.LIMIT_SECONDS * 1000);
        rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true);
        rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        Rig.Pair pair = rig.pair(atClient, atServer);
        client = pair.client();
        server = pair.server();
        assertStayedOnTheLane();
        mark();
    }

    /** In the guest each end has its own device, so that packets cross the cable. */
    private static List<String> onDevice(String device, List<String> settings) {
        return Await.IN_GUEST
                ? Stream.concat(settings.stream(), Stream.of("device=" + device))
                        .toList()
                : settings;
    }

    /** Closed after the test, last first. */
    final <T extends AutoCloseable> T own(T resource) {
        owned.push(resource);
        return resource;
    }

    @AfterEach
    final void closeAll() throws Exception {
        while (!owned.isEmpty()) {
            owned.pop().close();
        }
        if (rig != null) {
            rig.close();
        }
    }

    final void assertStayedOnTheLane() {
        assertThat(List.of(client.lane(), server.lane())).containsOnly(fabric.lane());
        assertThat(atClient.switches).isEmpty();
        assertThat(atServer.switches).isEmpty();
    }

    final void switchTo(Lane lane) throws Exception {
        Await.result(client.switchLane(lane));
        awaitLane(lane);
    }

    final void awaitLane(Lane lane) throws Exception {
        Await.until("both ends are on " + lane, () -> client.lane() == lane && server.lane() == lane);
    }

    /** Starts {@link #count} anew. */
    final void mark() throws InterruptedException {
        settle();
        for (Counter counter : Counter.values()) {
            marks.put(counter, RdmaRuntime.get().stats().total(fabric.lane(), counter));
        }
    }

    /** Returns what both ends have counted on the lane since the mark. */
    final long count(Counter counter) {
        return RdmaRuntime.get().stats().total(fabric.lane(), counter) - marks.get(counter);
    }

    /** Lets both loops finish what they are doing. */
    final void settle() throws InterruptedException {
        Await.result(client.eventLoop().submit(() -> {}));
        Await.result(server.eventLoop().submit(() -> {}));
    }

    /** Gives the loops time to do something that they must not. */
    static void idle() throws InterruptedException {
        Thread.sleep(Await.IN_GUEST ? 300 : 30);
    }

    /** Stops a channel's loop until the result is run. */
    final Runnable stall(Channel channel) throws InterruptedException {
        return own(new Pause(channel.eventLoop()))::close;
    }

    /** Returns the next bytes of the client's stream. */
    final ByteBuf next(ByteBufAllocator allocator, int bytes) {
        return fill(allocator.directBuffer(bytes), bytes);
    }

    final ByteBuf next(MemorySegment memory) {
        return fill(Unpooled.wrappedBuffer(memory.asByteBuffer()).clear(), (int) memory.byteSize());
    }

    final ByteBuf fill(ByteBuf buffer, int bytes) {
        TRAFFIC.fill(buffer, streamBytes, bytes);
        streamBytes += bytes;
        return buffer;
    }

    /** Writes, and waits until the server has read and checked the stream so far. */
    final void send(ByteBuf buffer) throws Exception {
        ChannelFuture written = client.writeAndFlush(buffer);
        atServer.awaitBytes(streamBytes);
        Await.result(written);
        settle();
    }

    /** Zeros in an arena of ours. */
    final MemorySegment blank(long bytes) {
        if (arena == null) {
            arena = own(new RdmaArena());
        }
        return arena.allocate(bytes);
    }

    final MemorySegment random(int bytes) {
        return randomize(blank(bytes));
    }

    static MemorySegment randomize(MemorySegment memory) {
        byte[] bytes = new byte[(int) memory.byteSize()];
        new Random(memory.address()).nextBytes(bytes);
        return memory.copyFrom(MemorySegment.ofArray(bytes));
    }

    static void assertSame(MemorySegment actual, MemorySegment expected) {
        assertThat(actual.mismatch(expected)).as("first wrong byte").isEqualTo(-1);
    }

    static void assertBlank(MemorySegment memory) {
        assertSame(memory, MemorySegment.ofArray(new byte[(int) memory.byteSize()]));
    }

    /** An arena whose lifetime the transport does not know. */
    @SuppressWarnings("MustBeClosedChecker") // It is, after the test.
    final Arena foreignArena() {
        return ownUnlessClosed(Arena.ofShared());
    }

    /** Arenas refuse a second close. */
    final <A extends Arena> A ownUnlessClosed(A arena) {
        own(() -> {
            if (arena.scope().isAlive()) {
                arena.close();
            }
        });
        return arena;
    }
}
