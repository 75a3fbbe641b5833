package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.LeakCheck;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A process that connects to itself while it is short of something, so that both accept and connect meet the limit. */
final class Shortage {
    private static final byte[] PING = random(100);

    private Shortage() {}

    /** Takes the transport, and {@code memory} or {@code mappings}. */
    public static void main(String[] arguments) throws Throwable {
        Child.haltWithInput();
        Transport transport = Transport.valueOf(arguments[0]);
        try (Loops loops = new Loops(transport, transport.orTcp())) {
            InetSocketAddress echo = loops.listen(Echo::new);
            assertEchoes(loops, echo);
            if (arguments[1].equals("memory")) {
                connectWithLittleDirectMemory(loops, echo);
            } else {
                connectWithFewMappings(loops, echo);
            }
            Await.until("a connection gets the best lane again", () -> {
                Channel channel = loops.dial(echo, new Sink()).sync().channel();
                boolean best = Transport.of(channel) == (transport == Transport.AUTO ? Transport.PLAIN : transport);
                Await.result(channel.close());
                return best;
            });
            assertEchoes(loops, echo);
        }
        assertThat(LeakCheck.collect()).isEmpty();
        Child.say("recovered");
    }

    /** With a little more memory each time, each allocation of a connection is in turn the first to fail. */
    private static void connectWithLittleDirectMemory(Loops loops, InetSocketAddress echo) throws Exception {
        ByteBuf ping = direct(PING);
        List<Boolean> served = new ArrayList<>();
        for (int spare = 0; spare < 4 * MIB; spare += Math.max(128, spare / 4)) {
            List<ByteBuf> hoard = takeDirectMemoryBut(spare);
            Sink near = new Sink();
            ChannelFuture connected = loops.dial(echo, near);
            Await.until("the connect with " + spare + " bytes has an outcome", connected::isDone);
            if (connected.isSuccess()) {
                connected
                        .channel()
                        .writeAndFlush(ping.retainedDuplicate())
                        .addListener(ChannelFutureListener.CLOSE_ON_FAILURE);
                Await.until(
                        "the ping with " + spare + " bytes has an outcome",
                        () -> near.size() == PING.length || near.inactive.isDone());
            } else {
                near.failures.add(connected.cause());
            }
            hoard.forEach(ByteBuf::release);
            Await.result(connected.channel().close());
            near.assertPrefixOf(PING);
            assertThat(near.failures)
                    .allSatisfy(
                            failure -> assertThat(failure).isInstanceOfAny(IOException.class, OutOfMemoryError.class));
            served.add(near.size() == PING.length);
        }
        ping.release();
        assertThat(served).as("whether each was served").startsWith(false).endsWith(true);
    }

    private static List<ByteBuf> takeDirectMemoryBut(int spare) {
        ByteBuf spared = Unpooled.directBuffer(spare);
        List<ByteBuf> hoard = new ArrayList<>();
        for (int size = 16 * MIB; size > 0; ) {
            try {
                hoard.add(Unpooled.directBuffer(size));
            } catch (OutOfMemoryError full) {
                size /= 2;
            }
        }
        spared.release();
        return hoard;
    }

    /** The JVM dies if it cannot map a thread's stack or grow its heap, so the transport has to leave it some. */
    private static void connectWithFewMappings(Loops loops, InetSocketAddress echo) throws Throwable {
        long limit = Long.parseLong(
                Files.readAllLines(Path.of("/proc/sys/vm/max_map_count")).getFirst());
        long pages =
                limit - 600 - Files.readAllLines(Path.of("/proc/self/maps")).size();
        // No page of any size is larger, and neighbours with different protection cannot be merged.
        long page = 64 * KIB;
        long privateAnonymous = 0x22;
        long start = call("mmap", 0, pages * page, 0, privateAnonymous, -1, 0);
        MethodHandle protect = function("mprotect", 3);
        for (long i = 0; i < pages; i += 2) {
            assertThat((int) (long) protect.invokeExact(start + i * page, page, 1L))
                    .isZero();
        }

        List<Sink> connections = new ArrayList<>();
        for (int i = 0; i < 700; i++) {
            connections.add(new Sink());
            loops.dial(echo, connections.getLast()).sync().channel().writeAndFlush(direct(PING));
        }
        CompletableFuture<Void> release = new CompletableFuture<>();
        for (int i = 0; i < 20; i++) {
            Thread.ofPlatform().daemon().start(release::join);
        }
        release.complete(null);
        for (Sink connection : connections) {
            connection.awaitBytes(PING);
            Await.result(connection.channel().close());
        }
        call("munmap", start, pages * page);
    }

    private static void assertEchoes(Loops loops, InetSocketAddress echo) throws Exception {
        Sink near = new Sink();
        loops.connect(echo, near).writeAndFlush(direct(PING));
        near.awaitBytes(PING);
        Await.result(near.channel().close());
    }

    private static long call(String name, long... arguments) throws Throwable {
        return (long) function(name, arguments.length)
                .invokeWithArguments(Arrays.stream(arguments).boxed().toList());
    }

    /** A C function whose arguments and result each fill a register. */
    private static MethodHandle function(String name, int arguments) {
        Linker linker = Linker.nativeLinker();
        MemoryLayout[] words =
                Collections.nCopies(arguments, ValueLayout.JAVA_LONG).toArray(MemoryLayout[]::new);
        return linker.downcallHandle(
                linker.defaultLookup().findOrThrow(name), FunctionDescriptor.of(ValueLayout.JAVA_LONG, words));
    }
}
