package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A process at its limits makes do or fails a connection with an error. It neither dies nor leaks. */
abstract class LimitContract extends TransportCase {
    @Test
    void hundredsOfPausedReadersHoldInLittleMemory() throws Exception {
        assertPausedReadersHold(200, 512 * KIB, "64m");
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

    final void assertPausedReadersHold(int readers, int size, String memory) throws Exception {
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
