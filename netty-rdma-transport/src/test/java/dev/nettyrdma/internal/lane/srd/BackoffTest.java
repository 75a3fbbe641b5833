package dev.nettyrdma.internal.lane.srd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.internal.lane.nic.pending.SteppedLoop;
import dev.nettyrdma.internal.settings.Settings;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class BackoffTest {
    private final SteppedLoop loop = new SteppedLoop(new Settings());
    private int calls;
    private final Backoff backoff = new Backoff(loop.loop, () -> calls++);

    @AfterEach
    void close() {
        loop.close();
    }

    @Test
    void waitDoublesUpToItsCapAndStartsAfreshAfterSuccess() {
        long waitNs = Backoff.MIN_NS;
        for (int i = 0; i < 15; i++) {
            refuseAndWait(waitNs);
            waitNs = Math.min(2 * waitNs, Backoff.MAX_NS);
        }
        assertEquals(Backoff.MAX_NS, waitNs);
        backoff.onAccepted();
        assertTrue(backoff.mayResend());
        refuseAndWait(Backoff.MIN_NS);
        assertEquals(16, calls);
    }

    private void refuseAndWait(long waitNs) {
        backoff.onRefused();
        backoff.onRefused();
        loop.advance(Duration.ofNanos(waitNs / 2 - 1));
        assertFalse(backoff.mayResend());
        loop.advance(Duration.ofNanos(waitNs / 2));
        assertTrue(backoff.mayResend());
        backoff.onResend();
        assertFalse(backoff.mayResend(), "only one packet is tried");
    }
}
