package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import java.util.Random;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** From rxe0 to rxe1. */
@Tag("guest")
@Tag("full")
class SoftRoceDirectTest extends Contracts {
    SoftRoceDirectTest() {
        super(new Fabric(Lane.RC, true, true));
    }

    @BeforeAll
    static void onlyInTheGuest() {
        assertThat(Await.IN_GUEST).as("this runs only in the Soft-RoCE guest").isTrue();
    }

    @Nested
    class LongStream extends BulkFromTheAllocator {
        LongStream() {
            super(on);
        }

        @ParameterizedTest(name = "rendezvous={0}")
        @ValueSource(booleans = {false, true})
        void fromTheAllocatorIsHardlyCopiedAndRegistersNothingAfterWarmUp(boolean pulled) throws Exception {
            warmUp(pulled, 8L * MIB, 1);
            assertHardlyCopiedAndNothingRegistered(32L * MIB);
        }
    }

    @Nested
    class SwitchesAndMoves extends AnyOrder {
        SwitchesAndMoves() {
            super(on);
        }

        @Test
        void everythingArrivesAndIsFreedOnce() throws Exception {
            assertEverythingArrivesAndIsFreedOnce(0);
        }

        @Override
        void breakTheLane(Random random) {
            // Only the simulator can fail a queue pair from outside.
        }
    }

    @Nested
    class Failure extends PausedMessage {
        Failure() {
            super(on);
        }

        @Test
        void aMessageAndTransfersSurviveACableThatLosesEverything() throws Exception {
            pauseInMidMessage("rcTimeout=15", "rcRetryCount=3");
            Transfers transfers = new Transfers(this);
            own(() -> queueOnTheCable("noqueue"));
            queueOnTheCable("netem loss 100%");

            transfers.start();
            assertTheRestArrives();

            transfers.assertAllArrive();
            awaitLane(Lane.TCP);
        }

        private static void queueOnTheCable(String discipline) throws Exception {
            onlyInTheGuest();
            String command = "tc qdisc replace dev veth0 root " + discipline;
            assertThat(new ProcessBuilder(command.split(" ", -1)).start().waitFor())
                    .as(command)
                    .isZero();
        }
    }
}
