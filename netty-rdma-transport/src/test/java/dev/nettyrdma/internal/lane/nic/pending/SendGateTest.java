package dev.nettyrdma.internal.lane.nic.pending;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.management.ThreadMXBean;
import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.netty.InternalChannel;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import java.lang.management.ManagementFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class SendGateTest {
    private final SteppedLoop loop = new SteppedLoop(new Settings().set(NicSettings.PENDING_QUOTA, 2));
    private final Arbiter arbiter = new Arbiter(loop.loop);
    private final StringBuilder wire = new StringBuilder(100_000);
    private final Sender a = new Sender('a');
    private final Sender b = new Sender('b');
    private int slots;

    @AfterEach
    void close() {
        loop.close();
    }

    @Test
    void senderAloneIsNotHeldToTheQuota() {
        slots = 5;
        a.send(5);
        assertEquals("aaaaa", wire.toString());
        assertEquals(0, a.turns);
    }

    @Test
    void freeSlotsGoToThoseWhoWait() {
        a.send(5);
        slots = 8;
        b.send(3);
        assertEquals("", wire.toString());
        grant(0);
        assertEquals("aabbaaba", wire.toString());
        assertFalse(arbiter.hasWaiters());
    }

    @Test
    void repeatedRefusalsQueueOneTurn() {
        a.send(1);
        a.send(1);
        grant(9);
        assertEquals("aa", wire.toString());
        assertEquals(1, a.turns);
    }

    @Test
    void senderAtItsOwnLimitIsLeftAloneUntilUnparked() {
        a.atLimit = true;
        a.send(1);
        grant(9);
        b.send(1);
        assertEquals(0, a.turns);
        a.atLimit = false;
        a.pending.unpark();
        loop.turn();
        assertEquals("ba", wire.toString());
    }

    @Test
    void endlessStreamDoesNotStarveAnOperationBehindIt() {
        a.send(1000);
        a.channel.write((PendingOperation) quota -> {
            wire.append('R');
            return Result.DONE;
        });
        grant(3);
        assertEquals("aaRa", wire.toString());
    }

    @Test
    void closedLinkGetsNoTurn() {
        a.send(1);
        a.channel.close();
        grant(1);
        a.send(1);
        assertEquals(0, a.turns);
        assertEquals("", wire.toString());
    }

    @Test
    void turnsMakeNoGarbage() {
        a.send(1_000_000);
        b.send(1_000_000);
        grant(100);
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes();
        grant(40_000);
        long bytes = threads.getCurrentThreadAllocatedBytes() - before;
        assertEquals(40_100, wire.length());
        assertTrue(bytes < 20_000, bytes + " bytes for 20,000 turns");
    }

    private void grant(int count) {
        slots += count;
        arbiter.wake();
        loop.turn();
    }

    /** A link and its owner in one. */
    private final class Sender {
        final PendingHandler pending = new PendingHandler(arbiter, new Counters(Lane.RC, "test"));
        final InternalChannel channel = InternalChannel.open(pending);
        final SendGate gate = new SendGate(channel, pending, this::onWritable);
        final char name;
        int backlog;
        int turns;
        boolean atLimit;

        Sender(char name) {
            this.name = name;
        }

        void onWritable() {
            turns++;
            send(0);
        }

        void send(int frames) {
            for (backlog += frames; backlog > 0 && claim() != 0; backlog--) {
                slots--;
                wire.append(name);
                gate.onCommit();
            }
        }

        long claim() {
            if (!gate.admit()) {
                return 0;
            }
            return atLimit ? gate.refuse(Result.PARK) : slots == 0 ? gate.refuse(Result.STOP) : 1;
        }
    }
}
