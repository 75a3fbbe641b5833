package dev.nettyrdma.internal.lane.nic.pending;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler.Signal;
import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.ChannelFuture;
import io.netty.channel.embedded.EmbeddedChannel;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class PendingHandlerTest {
    private final SteppedLoop loop = new SteppedLoop(new Settings().set(NicSettings.PENDING_QUOTA, 2));
    private final Arbiter arbiter = new Arbiter(loop.loop);
    private final Counters counters = new Counters(Lane.SRD, "test");
    private final PendingHandler handler = new PendingHandler(arbiter, counters);
    private final EmbeddedChannel a = new EmbeddedChannel(handler);
    private final EmbeddedChannel b = new EmbeddedChannel(new PendingHandler(arbiter, counters));
    private final List<String> sent = new ArrayList<>();
    private int slots;
    private int attempts;

    @AfterEach
    void close() {
        a.finishAndReleaseAll();
        b.finishAndReleaseAll();
        loop.close();
        assertEquals(0, counters.get(Counter.PENDING_DEPTH));
    }

    @Test
    void sendsAtOnceWhileNothingWaits() {
        slots = 1;
        assertTrue(a.write(send("a1")).isSuccess());
        assertEquals(0, counters.get(Counter.PENDING_WAITS));
        assertTrue(handler.mayBypass());
    }

    @Test
    void passesOtherMessagesThrough() {
        a.writeOutbound("text");
        assertEquals("text", a.readOutbound());
    }

    @Test
    void resumesWhereItStoppedWithTheRestOfTheQuota() {
        for (int i = 1; i <= 3; i++) {
            a.write(send("a" + i));
            b.write(send("b" + i));
        }
        for (int i = 0; i < 6; i++) {
            grant(1);
        }
        assertEquals(List.of("a1", "a2", "b1", "b2", "a3", "b3"), sent);
    }

    @Test
    void parkedEndpointIsNotAskedAgainAndBlocksNobody() {
        a.write((PendingOperation) quota -> ++attempts == 1 ? Result.PARK : Result.DONE);
        a.write(send("a1"));
        grant(5);
        b.write(send("b1"));
        assertEquals(1, attempts);
        assertEquals(List.of("b1"), sent);
        assertFalse(handler.mayBypass());

        handler.unpark();
        loop.turn();
        assertEquals(List.of("b1", "a1"), sent);
    }

    @Test
    void unparkFromInsideTheAttemptIsNotLost() {
        ChannelFuture future = a.write((PendingOperation) quota -> {
            handler.unpark();
            return ++attempts == 1 ? Result.PARK : Result.DONE;
        });
        assertTrue(future.isSuccess());
    }

    @Test
    void heldEndpointDequeuesNothingButMayBypassItsEmptyQueue() {
        a.pipeline().fireUserEventTriggered(Signal.HOLD);
        assertTrue(handler.mayBypass());
        a.write(send("a1"));
        handler.unpark();
        grant(5);
        assertEquals(List.of(), sent);
        assertFalse(handler.mayBypass());
        assertFalse(arbiter.hasWaiters());

        a.pipeline().fireUserEventTriggered(Signal.RELEASE);
        loop.turn();
        assertEquals(List.of("a1"), sent);
    }

    @Test
    void countsDepthAndTimeWaited() {
        a.write(send("a1"));
        a.write(send("a2"));
        assertEquals(2, counters.get(Counter.PENDING_DEPTH));
        loop.advance(Duration.ofNanos(700));
        grant(2);
        assertEquals(2, counters.get(Counter.PENDING_WAITS));
        assertEquals(1400, counters.get(Counter.PENDING_WAIT_NS));
    }

    @Test
    void operationThatThrowsFailsAlone() {
        RuntimeException bug = new IllegalStateException();
        a.write(send("a1"));
        ChannelFuture failed = a.write((PendingOperation) quota -> {
            throw bug;
        });
        a.write(send("a2"));
        grant(2);
        assertSame(bug, failed.cause());
        assertEquals(List.of("a1", "a2"), sent);
    }

    @Test
    void operationThatClosesItsChannelStillFinishes() {
        a.write(send("a1"));
        ChannelFuture closing = a.write((PendingOperation) quota -> {
            a.close();
            return Result.DONE;
        });
        ChannelFuture behind = a.write(send("a2"));
        b.write(send("b1"));
        grant(5);
        assertTrue(closing.isSuccess());
        assertInstanceOf(ClosedChannelException.class, behind.cause());
        assertEquals(List.of("a1", "b1"), sent);
    }

    @Test
    void purgingAVoidPromiseRaisesNoException() {
        a.write(send("a1"), a.voidPromise());
        a.close();
        a.checkException();
        assertFalse(arbiter.hasWaiters());
    }

    private void grant(int count) {
        slots += count;
        arbiter.wake();
        loop.turn();
    }

    private PendingOperation send(String name) {
        return quota -> {
            if (slots == 0) {
                return Result.STOP;
            }
            slots--;
            quota.spend();
            sent.add(name);
            return Result.DONE;
        };
    }
}
