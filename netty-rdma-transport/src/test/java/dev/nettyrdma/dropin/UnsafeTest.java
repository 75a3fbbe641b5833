package dev.nettyrdma.dropin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.util.internal.PlatformDependent;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Netty's buffers differ with and without {@code sun.misc.Unsafe}, and the choice is made once for a JVM. */
class UnsafeTest {
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theHostsLanes(boolean unsafe) throws Exception {
        run(unsafe, "SHM", "TCP", "PLAIN");
    }

    @Tag("sim")
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @Tag("full")
    void theSimulatedLanes(boolean unsafe) throws Exception {
        run(unsafe, "RC", "SRD");
    }

    private static void run(boolean unsafe, String... lanes) throws Exception {
        ProcessBuilder java = Peer.java(Child.class, List.of(lanes)).redirectErrorStream(true);
        java.command()
                .addAll(
                        java.command().indexOf("-cp"),
                        List.of(
                                "--sun-misc-unsafe-memory-access=" + (unsafe ? "allow" : "deny"),
                                "-Dio.netty.noUnsafe=" + !unsafe));
        Process child = java.start();
        try {
            List<String> lines = child.inputReader().lines().toList();

            assertThat(lines)
                    .containsSubsequence(Stream.of(lanes)
                            .map(lane -> lane + " unsafe=" + unsafe)
                            .toList());
            assertThat(child.waitFor()).as("%s", lines).isZero();
        } finally {
            child.destroyForcibly();
        }
    }

    static final class Child {
        private Child() {}

        /** With Unsafe, Netty's own copy of it would read whatever is at that address now. */
        private static ByteBuf compositeOfClosedArena(ByteBufAllocator allocator) {
            try (Arena arena = Arena.ofShared()) {
                ByteBuf part = Unpooled.wrappedBuffer(arena.allocate(64 * 1024).asByteBuffer());
                return allocator.compositeBuffer().addComponent(true, part);
            }
        }

        static void main(String[] lanes) throws Exception {
            int totalBytes = 8 << 20;
            for (String lane : lanes) {
                List<String> settings = LaneCase.settingsFor(Lane.valueOf(lane));
                try (Rig rig = new Rig(settings, settings)) {
                    Checker echoed = new Checker(new Traffic(1));
                    Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
                    RdmaSocketChannel client = rig.connect(listener.localAddress(), echoed);
                    new Traffic(1).write(client, totalBytes, 1 << 20);
                    echoed.awaitBytes(totalBytes);
                    assertThat(Await.failure(client.writeAndFlush(compositeOfClosedArena(client.alloc()))))
                            .hasStackTraceContaining("Already closed");
                    System.out.println(client.lane() + " unsafe=" + PlatformDependent.hasUnsafe());
                }
            }
        }
    }
}
