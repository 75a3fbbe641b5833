package dev.nettyrdma.internal.lane.rc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.Peer;
import java.io.BufferedReader;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Faults of the guest's cable and limits of its kernel. The wireup socket is on lo, and outlives the cable. */
@Tag("guest")
@ExtendWith(Guest.class)
class SoftRoceFaultTest {
    private static final int STRETCH_BYTES = 1 << 20;

    /** Before any traffic: while a qdisc is swapped the interface refuses packets, and Soft-RoCE then fails the QP. */
    @BeforeEach
    void addNetem() throws Exception {
        onBothEnds("tc qdisc add dev $v root netem");
    }

    @AfterEach
    void mendTheCable() throws Exception {
        onBothEnds("tc qdisc del dev $v root; ip link set $v up");
    }

    @Test
    @Tag("full")
    void twoPercentLossIsSurvivedOnRc() throws Exception {
        try (FaultRig rig = rig()) {
            EchoStream stream = rig.stream(1);
            stream.awaitFlow(Lane.RC, STRETCH_BYTES);
            assertThat(Guest.resources()).anyMatch(line -> line.contains("type RC"));
            lose("2%");
            stream.awaitFlow(Lane.RC, 2 * STRETCH_BYTES);
            assertThat(Guest.run("tc -s qdisc show dev veth0")).containsPattern("dropped [1-9]");
            stream.finish();
            assertThat(stream.checker.switches).isEmpty();
        }
    }

    @Test
    @Tag("full")
    void totalLossMovesToTcpAndBack() throws Exception {
        try (FaultRig rig = rig()) {
            EchoStream stream = rig.stream(2);
            stream.awaitFlow(Lane.RC, STRETCH_BYTES);
            lose("100%");
            assertThat(stream.awaitSwitch(1).reason()).contains("rxe", "IBV_WC_RETRY_EXC_ERR");
            stream.awaitFlow(Lane.TCP, STRETCH_BYTES);
            lose("0%");
            stream.awaitFlow(Lane.RC, STRETCH_BYTES);
            stream.finish();
            assertThat(stream.lanes()).containsExactly(Lane.TCP, Lane.RC);
        }
    }

    @Test
    void linkDownMovesToTcpAndBack() throws Exception {
        try (FaultRig rig = rig()) {
            EchoStream stream = rig.stream(3);
            stream.awaitFlow(Lane.RC, STRETCH_BYTES);
            Guest.run("ip link set veth0 down");
            assertThat(stream.awaitSwitch(1).reason()).contains("rxe");
            stream.awaitFlow(Lane.TCP, STRETCH_BYTES);
            Guest.run("ip link set veth0 up");
            stream.awaitFlow(Lane.RC, STRETCH_BYTES);
            stream.finish();
            assertThat(stream.lanes()).containsExactly(Lane.TCP, Lane.RC);
        }
    }

    @Test
    @Tag("full")
    void aDeviceThatIsNoLongerUsedCanBeDeletedWhileTheLoopsRun() throws Exception {
        Guest.run("ip link add spare0 type veth peer name spare1; ip addr add 198.51.100.1/24 dev spare0;"
                + " ip link set spare0 up; ip link set spare1 up; rdma link add spare type rxe netdev spare0");
        try (FaultRig rig = new FaultRig("spare", "spare:1")) {
            EchoStream stream = rig.stream(4);
            stream.awaitFlow(Lane.RC, STRETCH_BYTES);
            stream.finish();

            // The command blocks for as long as a process has the device open.
            Process delete = new ProcessBuilder("rdma", "link", "delete", "spare").start();
            assertThat(Await.result(delete.onExit()).exitValue()).isZero();
        } finally {
            Guest.run("ip link delete spare0");
        }
    }

    @Test
    @Tag("full")
    void anUnprivilegedUserIsToldOf64KiBOfMemlockAndWorksWith8MiB() throws Exception {
        ProcessBuilder builder = Peer.java(MemlockUser.class, List.of()).redirectErrorStream(true);
        // The one capability lets it read root's class path; it has nothing to do with pinning.
        String launcher = "prlimit --memlock=65536:8388608 setpriv --reuid=65534 --regid=65534 --clear-groups"
                + " --inh-caps=+dac_read_search --ambient-caps=+dac_read_search";
        builder.command().addAll(0, List.of(launcher.split(" ", -1)));
        Process user = builder.start();
        try (BufferedReader output = user.inputReader(UTF_8)) {
            assertThat(nextReport(output))
                    .contains("TCP", "RLIMIT_MEMLOCK", "65536 bytes", "131072 bytes", "ulimit -l");
            assertThat(nextReport(output)).isEqualTo("RC on 32 loops");
            assertThat(Await.result(user.onExit()).exitValue()).isZero();
        } finally {
            user.destroyForcibly();
        }
    }

    private static String nextReport(BufferedReader output) throws Exception {
        StringBuilder other = new StringBuilder();
        for (String line = output.readLine(); line != null; line = output.readLine()) {
            if (line.startsWith(MemlockUser.MARK)) {
                return line.substring(MemlockUser.MARK.length());
            }
            other.append(line).append('\n');
        }
        throw new AssertionError("the process ended with:\n" + other);
    }

    /** The devices are fixed, or both ends could move to one device, whose traffic does not cross the cable. */
    private static FaultRig rig() {
        return new FaultRig("rxe0", "rxe1", "rcTimeout=15");
    }

    private static void lose(String percent) throws Exception {
        onBothEnds("tc qdisc change dev $v root netem loss " + percent);
    }

    private static void onBothEnds(String command) throws Exception {
        Guest.run("for v in veth0 veth1; do " + command + "; done");
    }
}
