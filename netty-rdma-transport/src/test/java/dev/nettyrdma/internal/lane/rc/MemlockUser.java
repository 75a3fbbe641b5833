package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import java.util.ArrayDeque;
import java.util.Deque;

/** A process that starts with a soft memlock limit of 64 KiB, and then raises it to its hard limit of 8 MiB. */
final class MemlockUser {
    static final String MARK = "memlock user: ";

    private static final int LIMIT_BYTES = 8 << 20;
    private static final int STRETCH_BYTES = 256 << 10;

    private MemlockUser() {}

    public static void main(String[] arguments) {
        try {
            Guest.requireGuest();
            fallBackThenRecover();
            useThirtyTwoLoops();
            System.exit(0);
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static void fallBackThenRecover() throws Exception {
        try (FaultRig rig = new FaultRig("auto", "auto")) {
            EchoStream stream = rig.stream(1);
            stream.awaitFlow(Lane.TCP, STRETCH_BYTES);
            System.out.println(MARK + stream.client.lane() + " " + stream.client.laneRefusals());
            Guest.run("prlimit --memlock=" + LIMIT_BYTES + " --pid "
                    + ProcessHandle.current().pid());
            stream.awaitFlow(Lane.RC, 4 * STRETCH_BYTES);
            stream.finish();
        }
    }

    private static void useThirtyTwoLoops() throws Exception {
        assertThat(RdmaRuntime.get().pinnedBudget().limitBytes()).isEqualTo(LIMIT_BYTES);
        Deque<Rig> rigs = new ArrayDeque<>();
        for (int i = 0; i < 16; i++) {
            rigs.push(new Rig("lanes=rc"));
            Checker checker = new Checker(new Traffic(i));
            var client = rigs.element().pair(checker, new Echo()).client();
            Await.result(client.writeAndFlush(new Traffic(i).buffer(client.alloc(), 0, STRETCH_BYTES)));
            checker.awaitBytes(STRETCH_BYTES);
            assertThat(client.lane()).isEqualTo(Lane.RC);
        }
        System.out.println(MARK + "RC on " + 2 * rigs.size() + " loops");
        rigs.forEach(Rig::close);
    }
}
