package dev.nettyrdma.internal.lane.srd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.LinkRig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.StreamOwner;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

/** SRD links from efa_0 to efa_1, without channels. Every test ends with the device's objects at their baseline. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
abstract class SimulatedEfa {
    static final int MIB = 1 << 20;

    /** Registered memory. */
    record Region(MemorySegment memory, Registration keys) {
        long address() {
            return memory.address();
        }
    }

    /** What a transfer's completion heard. */
    static final class Outcome {
        int calls;
        LaneException failure;
    }

    final SimNicDevice clientDevice = SimNic.device("efa_0");
    final SimNicDevice serverDevice = SimNic.device("efa_1");
    LinkRig rig;
    Loop clientLoop;
    Loop serverLoop;

    private final List<Region> regions = new ArrayList<>();
    private final List<Outcome> outcomes = new ArrayList<>();
    private Map<SimNic.Count, Long> liveBefore;
    private long pinnedBefore;
    private long[] countsBefore;

    @BeforeEach
    void open() {
        liveBefore = SimNic.liveObjects();
        pinnedBefore = RdmaRuntime.get().pinnedBudget().pinnedBytes();
        countsBefore = Arrays.stream(Counter.values())
                .mapToLong(counter -> RdmaRuntime.get().stats().total(Lane.SRD, counter))
                .toArray();
        rig = new LinkRig(RdmaRuntime.get().nicLane(Lane.SRD));
        clientLoop = rig.newLoop();
        serverLoop = rig.newLoop();
    }

    @AfterEach
    void closeToBaseline() {
        rig.close();
        regions.forEach(region -> region.keys.close());
        regions.clear();
        outcomes.forEach(outcome -> assertEquals(1, outcome.calls, "calls of a transfer's completion"));
        assertEquals(liveBefore, SimNic.liveObjects());
        assertEquals(pinnedBefore, RdmaRuntime.get().pinnedBudget().pinnedBytes());
        assertEquals(0, counted(Counter.PENDING_DEPTH));
        assertEquals(0, SimNic.count(SimNic.Count.QUEUE_FULL));
    }

    /** Returns what all SRD links have counted in this test. */
    long counted(Counter counter) {
        return RdmaRuntime.get().stats().total(Lane.SRD, counter) - countsBefore[counter.ordinal()];
    }

    StreamOwner open(Loop loop, SimNicDevice device) throws LaneException {
        rig.settings.set(NicSettings.DEVICE, device.name());
        return rig.open(loop, LinkRig.FIRST, null);
    }

    /** Returns two ends whose control requests are on their way. */
    Pair start(Loop from, Loop to) throws LaneException {
        StreamOwner server = open(to, serverDevice);
        StreamOwner client = open(from, clientDevice);
        return rig.join(client, server);
    }

    Pair connect(Loop from, Loop to) throws LaneException {
        long exchanges = counted(Counter.CONTROL_EXCHANGES);
        Pair pair = start(from, to);
        rig.await(() -> counted(Counter.CONTROL_EXCHANGES) == exchanges + 2);
        return pair;
    }

    Pair connect() throws LaneException {
        return connect(clientLoop, serverLoop);
    }

    Region register(StreamOwner end, int bytes, int access) throws IOException {
        MemorySegment memory = Arena.ofAuto().allocate(bytes, 4096);
        Registrar registrar = end.link.direct().registrar();
        regions.add(new Region(memory, registrar.register(memory.address(), bytes, access)));
        return regions.getLast();
    }

    Outcome start(StreamOwner end, boolean write, Region local, Region remote) {
        return start(end, write, local, remote, remote.keys.remoteKey());
    }

    Outcome start(StreamOwner end, boolean write, Region local, Region remote, int remoteKey) {
        Outcome outcome = new Outcome();
        outcomes.add(outcome);
        DirectAccess.Completion completion = failure -> {
            outcome.calls++;
            outcome.failure = failure;
        };
        int length = (int) local.memory.byteSize();
        end.link
                .direct()
                .start(new Transfer(
                        write,
                        local.address(),
                        local.keys.localKey(),
                        remote.address(),
                        remoteKey,
                        length,
                        completion));
        return outcome;
    }

    /** Starts a READ of fresh memory. */
    Outcome read(StreamOwner end, int bytes) throws IOException {
        return start(
                end,
                false,
                register(end, bytes, Registrar.LOCAL_WRITE),
                register(end.peer, bytes, Registrar.REMOTE_READ));
    }

    void awaitFailure(StreamOwner end, Reason reason, String pattern) {
        rig.await(() -> end.failure != null);
        assertFailure(end.failure, reason, pattern);
    }

    static void assertFailure(LaneException failure, Reason reason, String pattern) {
        assertEquals(reason, failure.reason(), failure.getMessage());
        assertTrue(failure.getMessage().matches(pattern), failure.getMessage());
    }

    static SrdAddress addressOf(StreamOwner end) throws LaneException {
        return SrdAddress.parse(end.link.address());
    }
}
