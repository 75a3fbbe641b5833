package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.Destinations;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.SlotPool;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.verbs.SendChain;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the send queues of one loop and device share: the chain that the current burst builds, and the room in the
 * completion queue. Every request counts against that room, signalled or not, because an error flushes them all.
 */
final class SendPath {
    private final Nic nic;
    private final SendChain chain;
    /** One for each place in the chain. Headers go inline, so this memory is not registered. */
    private final MemorySegment headers =
            Arena.ofAuto().allocate((long) SendChain.CAPACITY * Frame.HEADER_BYTES, Long.BYTES);

    private final List<Task> headerWaiters = new ArrayList<>();
    private final Destinations destinations;
    private final int capacity;
    /** The rest of the capacity is kept for headers. */
    private final int dataCapacity;

    private @Nullable SendQueue builder;
    private int claimedSlot = SlotPool.NONE;
    private int outstanding;
    private int share;
    private int nextQueueId;

    SendPath(Nic nic) {
        this.nic = nic;
        chain = new SendChain(nic.device());
        capacity = nic.sizes().sendCompletions();
        dataCapacity = capacity - Math.max(1, capacity / 8);
        destinations = new Destinations(nic, () -> dataCapacity - outstanding);
    }

    Destinations destinations() {
        return destinations;
    }

    int newQueueId() {
        return nextQueueId++ & Integer.MAX_VALUE;
    }

    void setLinks(int links) {
        share = Math.max(2, dataCapacity / (2 * Math.max(1, links)));
    }

    /** Returns the requests that one link may have outstanding. */
    int share() {
        return share;
    }

    boolean hasRoomForData() {
        return outstanding < dataCapacity;
    }

    int roomForHeaders() {
        return capacity - outstanding;
    }

    /** Whether requests may be left unsignalled: an idle link holds their room until it sends again. */
    boolean isLightlyUsed() {
        return outstanding < dataCapacity / 4;
    }

    void awaitRoomForHeader(Task task) {
        headerWaiters.add(task);
    }

    void take() {
        outstanding++;
    }

    void giveBack(int requests) {
        outstanding -= requests;
        nic.arbiter().wake();
        while (!headerWaiters.isEmpty()) {
            nic.loop().defer(headerWaiters.removeLast());
        }
    }

    SendChain chain() {
        return chain;
    }

    /** Makes the chain {@code queue}'s, with room for one more request. */
    @SuppressWarnings("ReferenceEquality")
    void begin(SendQueue queue) {
        if (builder != null && (builder != queue || chain.isFull())) {
            builder.post();
        }
        builder = queue;
    }

    /** Returns the memory for the header of the chain's next request. */
    long header() {
        return headers.address() + (long) chain.size() * Frame.HEADER_BYTES;
    }

    /** Returns the slot for the next frame of any link, or {@link SlotPool#NONE}. A claim that lapses costs nothing. */
    int claimSlot() {
        if (claimedSlot == SlotPool.NONE) {
            claimedSlot = nic.sendSlots().acquire();
        }
        return claimedSlot;
    }

    int commitSlot() {
        int slot = claimedSlot;
        claimedSlot = SlotPool.NONE;
        return slot;
    }
}
