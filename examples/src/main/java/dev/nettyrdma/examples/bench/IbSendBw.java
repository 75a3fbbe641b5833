package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.check.Perftest;
import dev.nettyrdma.examples.net.Guest;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** perftest's bandwidth test, between the Soft-RoCE guest's two devices. */
final class IbSendBw implements Contender {
    private final Tool tool;

    IbSendBw() throws IOException {
        if (!Guest.isInside()) {
            throw new IOException("ib_send_bw runs only in the guest, which has no outside network");
        }
        tool = Tool.onPath(Perftest.PROGRAM, "perftest", Map.of());
    }

    @Override
    public double messagesPerSecond(int size, Duration duration) throws IOException, InterruptedException {
        // GID 1 is the IPv4 one.
        String common = "-F -x 1 -s " + size + " -n " + Tool.countFor(duration, 50e6 / size);
        // Its MB is 2^20 bytes.
        double mibPerSecond = tool.runPair(
                List.of(),
                common + " -d rxe1",
                common + " -d rxe0 " + Guest.SERVER_ADDRESS,
                duration,
                Perftest.AVERAGE);
        return mibPerSecond * (1 << 20) / size;
    }
}
