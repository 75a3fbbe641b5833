package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** From rxe0 to rxe1. */
@Tag("guest")
class SoftRoceDirectTest extends Contracts {
    SoftRoceDirectTest() {
        super(new Fabric(Lane.RC, true, true));
    }

    @BeforeAll
    static void onlyInTheGuest() {
        assertThat(Await.IN_GUEST).as("this runs only in the Soft-RoCE guest").isTrue();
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
