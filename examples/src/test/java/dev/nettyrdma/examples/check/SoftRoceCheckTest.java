package dev.nettyrdma.examples.check;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.examples.Outcome;
import dev.nettyrdma.examples.Program;
import dev.nettyrdma.examples.net.Guest;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The check names each fault of a real stack, between rxe0 and rxe1. */
@Tag("guest-full")
class SoftRoceCheckTest {
    @TempDir
    static Path directory;

    private static Program server;
    private static String address;

    @BeforeAll
    static void startTheServer() throws Exception {
        assertThat(Guest.isInside()).as("this runs only in the Soft-RoCE guest").isTrue();
        server = new Program("check", "server", Guest.SERVER_ADDRESS + ":0", "--device", "rxe1");
        address = server.awaitAddress();
        // Or a filtered cable would stop address resolution too, which a filtered port does not.
        run("ip neighbour replace 192.0.2.2 dev veth0 lladdr $(cat /sys/class/net/veth1/address);"
                + " ip neighbour replace 192.0.2.1 dev veth1 lladdr $(cat /sys/class/net/veth0/address); cable add");
    }

    @AfterAll
    static void stopIt() throws Exception {
        if (server != null) {
            server.close();
            run("cable remove");
        }
    }

    @Test
    void aWorkingPairIsMeasured() {
        Outcome outcome = Outcome.of(check());
        assertThat(outcome.out())
                .contains("works on 1 of 1 pairs")
                // The round trip, the echo, perftest, retransmissions and RNR.
                .containsPattern("rxe0:1 to rxe1:1 +yes +[\\d.]+ us +[\\d.]+ +[\\d.]+ +\\d+ +0\n");
        assertThat(outcome.exitCode()).isZero();
    }

    @Test
    void aFilteredPortIsNamed() throws Exception {
        run("cable set 0 loss 100%");
        try {
            assertThat(Outcome.of(check()).out())
                    .contains("works on 0 of 1 pairs", "no packet passes", "UDP port 4791");
        } finally {
            run("cable set 0");
        }
    }

    @Test
    void aSmallPathMtuIsNamed() throws Exception {
        String routes =
                "ip route %1$s 192.0.2.2/32 dev veth0 mtu lock 1500; ip route %1$s 192.0.2.1/32 dev veth1 mtu lock 1500";
        run(routes.formatted("add"));
        try {
            assertThat(Outcome.of(check()).out()).contains("netty.rdma.mtu", "1024");
        } finally {
            run(routes.formatted("delete"));
        }
    }

    @Test
    void aLowMemlockLimitIsNamed() throws Exception {
        String limited = "setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock prlimit --memlock=1048576";
        try (Program client = new Program(List.of(limited.split(" ", -1)), check())) {
            assertThat(client.awaitExit().out()).contains("the client's memlock limit is only 1024 KiB");
        }
    }

    private static String[] check() {
        return new String[] {
            "check", "client", address, "--device=rxe0", "--duration=100ms", "--report=" + directory.resolve("report")
        };
    }

    private static void run(String command) throws Exception {
        assertThat(new ProcessBuilder("sh", "-ec", command).inheritIO().start().waitFor())
                .as(command)
                .isZero();
    }
}
