package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A process at its limits makes do or fails a connection with an error. It neither dies nor leaks. */
abstract class LimitContract extends TransportCase {
    @Test
    @Tag("full")
    void hundredsOfPausedReadersHoldInLittleMemory() throws Exception {
        assertPausedReadersHold(200, 512 * KIB, "64m");
    }

    @Test
    @Tag("full")
    void fiveThousandPausedReadersHoldIn256MiB() throws Exception {
        assertPausedReadersHold(5000, 256 * KIB, "256m");
    }

    @Test
    @Tag("full")
    void outOfDirectMemoryAConnectionWorksOrFailsAndNothingLeaks() throws Exception {
        // A pool would hide the shortage from most allocations.
        assertRecovers("memory", "-XX:MaxDirectMemorySize=32m", "-Dio.netty.allocator.type=unpooled");
    }

    @Test
    @Tag("full")
    void nearTheLimitOfMappingsConnectionsWorkAndTheJvmLives() throws Exception {
        assertRecovers("mappings", "-XX:+SuppressFatalErrorMessage", "-XX:-CreateCoredumpOnCrash");
    }

    @Test
    @Tag("full")
    void outOfDirectMemoryAWriteToAPausedReaderWaits() throws Exception {
        try (Child child = new Child(List.of("-XX:MaxDirectMemorySize=32m"), WriterWithoutMemory.class, transport)) {
            assertThat(child.hear()).isEqualTo("written");
        }
    }

    /** Sends a buffer that it has already, while all other direct memory is taken. */
    static final class WriterWithoutMemory {
        private WriterWithoutMemory() {}

        public static void main(String[] arguments) throws Exception {
            Child.haltWithInput();
            Loops loops = new Loops(Transport.valueOf(arguments[0]));
            loops.server.childOption(ChannelOption.AUTO_READ, false);
            Sink far = new Sink();
            Channel channel = loops.connectTo(far);
            // The reader is in this JVM too, so let it hold its window while there is memory.
            Await.result(channel.writeAndFlush(Bytes.direct(Bytes.random(128 * KIB))));
            ByteBuf message = Bytes.direct(Bytes.random(2 * Bytes.MIB));
            List<ByteBuf> hoard = new ArrayList<>();
            assertThatThrownBy(() -> {
                        while (hoard.add(Unpooled.directBuffer(64 * KIB))) {}
                    })
                    .isInstanceOf(OutOfMemoryError.class);

            ChannelFuture written = channel.writeAndFlush(message);
            written.await(2, TimeUnit.SECONDS);
            hoard.forEach(ByteBuf::release);
            far.channel().config().setAutoRead(true);

            Await.result(written);
            far.awaitBytes(Bytes.random(128 * KIB), Bytes.random(2 * Bytes.MIB));
            Child.say("written");
        }
    }

    private void assertPausedReadersHold(int readers, int size, String memory) throws Exception {
        // The simulated NIC cannot join two processes, so there the writers have to fit in as well.
        boolean alone = transport == Transport.RC || transport == Transport.SRD;
        List<String> flags = List.of("-XX:MaxDirectMemorySize=" + memory, "-Dio.netty.leakDetection.level=disabled");
        try (Child server = new Child(flags, PausedReaders.class, transport, readers, size, alone)) {
            if (!alone) {
                PausedReaders.flood(loops, server.hearAddress(), server.hearAddress(), readers, size);
            }
            assertThat(server.hear()).isEqualTo("all was read");
        }
    }

    private void assertRecovers(String shortage, String... flags) throws Exception {
        try (Child child = new Child(List.of(flags), Shortage.class, transport, shortage)) {
            assertThat(child.hear()).isEqualTo("recovered");
        }
    }
}
