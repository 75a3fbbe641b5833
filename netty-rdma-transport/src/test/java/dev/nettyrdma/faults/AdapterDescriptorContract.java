package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.ChildJvm;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A process runs out of file descriptors at each step of opening a real libibverbs, from loading it on. */
abstract class AdapterDescriptorContract {
    private final Lane lane;

    AdapterDescriptorContract(Lane lane) {
        this.lane = lane;
    }

    @Test
    void theStreamTakesTheSocketAndMovesWhenDescriptorsAreBack() throws Exception {
        // The JVM's own looks at its container would take a descriptor now and then.
        ProcessBuilder builder = ChildJvm.of(
                List.of("prlimit", "--nofile=400"), List.of("-XX:-UseContainerSupport"), Starved.class, lane.name());
        assertThat(ChildJvm.run(builder)).contains("recovered");
    }

    static final class Starved {
        private static final int MOST_NEEDED = 30;

        private Starved() {}

        public static void main(String[] arguments) throws Exception {
            ChildJvm.exitOnFailure();
            Lane lane = Lane.valueOf(arguments[0]);
            // Two are for the TCP connection.
            int spare = 2;
            while (!connectsWith(spare, lane)) {
                assertThat(spare += 2).isLessThan(MOST_NEEDED);
            }
            assertThat(spare).as("descriptors that were enough").isGreaterThan(2);
            System.out.println("recovered");
        }

        private static boolean connectsWith(int spare, Lane lane) throws Exception {
            try (Rig rig = new Rig("lanes=" + lane.label() + ",tcp", "retryBackoff=20ms", "maxRetryBackoff=100ms")) {
                Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
                Await.result(rig.clientGroup.submit(() -> {}));
                Traffic traffic = new Traffic(spare);
                Checker echoed = new Checker(traffic);
                Hoard.leave(spare);
                RdmaSocketChannel channel = rig.connect(listener.localAddress(), echoed);
                String refusal = channel.laneRefusals().get(lane);
                channel.writeAndFlush(traffic.buffer(channel.alloc(), 0, 100_000));
                echoed.awaitBytes(100_000);
                Hoard.releaseAll();
                if (refusal != null) {
                    assertThat(refusal)
                            .as("the reason, with %d descriptors", spare)
                            .contains("ulimit -n");
                }
                Await.until("it is on " + lane, () -> channel.lane() == lane);
                channel.writeAndFlush(traffic.buffer(channel.alloc(), 100_000, 100_000));
                echoed.awaitBytes(200_000);
                return echoed.switches.isEmpty();
            }
        }
    }
}
