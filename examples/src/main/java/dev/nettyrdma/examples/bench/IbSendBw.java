package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.net.Guest;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** perftest's bandwidth test, between the Soft-RoCE guest's two devices. */
final class IbSendBw implements Contender {
    /** The columns are size, iterations, peak and average; its MB is 2^20 bytes. */
    private static final Pattern AVERAGE_MIB_PER_SECOND =
            Pattern.compile("(?m)^ *\\d+\\s+\\d+\\s+[\\d.]+\\s+([\\d.]+)");

    private final Tool tool;

    IbSendBw() throws IOException {
        if (!Guest.isInside()) {
            throw new IOException("ib_send_bw runs only in the guest, which has no outside network");
        }
        tool = Tool.onPath("ib_send_bw", "perftest", Map.of());
    }

    @Override
    public double messagesPerSecond(int size, Duration duration) throws IOException, InterruptedException {
        // GID 1 is the IPv4 one.
        String common = "-F -x 1 -s " + size + " -n " + Tool.countFor(duration, 50e6 / size);
        double mibPerSecond = tool.runPair(
                List.of(),
                common + " -d rxe1",
                common + " -d rxe0 " + Guest.SERVER_ADDRESS,
                duration,
                AVERAGE_MIB_PER_SECOND);
        return mibPerSecond * (1 << 20) / size;
    }
}
