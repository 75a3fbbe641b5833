package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.pending.Arbiter;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntSupplier;

/**
 * Shares the {@link SendCapacity} among the peers that links send to, so that a peer which has stopped cannot take it
 * all, however many links lead there: a destination may hold only as many requests as are still free. A link whose
 * destination is at that limit parks, so that the arbiter can go on, and waits in the destination's own queue.
 */
final class Destinations {
    private static final class Destination {
        final Object key;
        final ArrayDeque<Member> waiting = new ArrayDeque<>(0);
        int members;
        int outstanding;
        boolean listed;

        Destination(Object key) {
            this.key = key;
        }
    }

    private final Loop loop;
    private final Arbiter arbiter;
    private final IntSupplier freeForData;
    private final Map<Object, Destination> byKey = new HashMap<>();
    private final ArrayDeque<Destination> blocked = new ArrayDeque<>();
    private final Task serve = new Task(this::serve);
    private final Destination unknown = new Destination(this);

    Destinations(Loop loop, Arbiter arbiter, IntSupplier freeForData) {
        this.loop = loop;
        this.arbiter = arbiter;
        this.freeForData = freeForData;
    }

    /** {@code unpark} is called when a link that was not admitted has its turn. */
    Member newMember(Runnable unpark) {
        return new Member(unpark);
    }

    /** Starts one turn for each destination with room, and looks again once the arbiter has run them. */
    private void serve() {
        boolean served = false;
        for (int left = blocked.size(); left > 0; left--) {
            Destination destination = blocked.remove();
            if (!destination.waiting.isEmpty() && destination.outstanding < freeForData.getAsInt()) {
                destination.waiting.remove().startTurn();
                served = true;
            }
            destination.listed = !destination.waiting.isEmpty();
            if (destination.listed) {
                blocked.add(destination);
            }
        }
        if (served) {
            wake();
        }
    }

    private void wake() {
        if (!blocked.isEmpty()) {
            loop.defer(serve);
        }
    }

    /** One link's membership in a destination. */
    final class Member {
        private final Runnable unpark;
        private Destination destination = unknown;
        /** The requests that it may still post ahead of those that wait. */
        private int turn;

        private boolean queued;

        private Member(Runnable unpark) {
            this.unpark = unpark;
        }

        /** Call once, before the first request. Links with equal keys share a destination. */
        void join(Object key) {
            destination = byKey.computeIfAbsent(key, Destination::new);
            destination.members++;
        }

        /** Call when all its requests are back. */
        void leave() {
            dequeue();
            if (--destination.members == 0) {
                byKey.remove(destination.key);
            }
            destination = unknown;
        }

        /** For requests that wait for no turn: whether the destination may have one of {@code free} entries. */
        boolean hasRoom(int free) {
            return destination.outstanding < free;
        }

        /** Whether the link may post data now. If not, it parks. */
        boolean admit() {
            boolean room = hasRoom(freeForData.getAsInt());
            if (room && (turn > 0 || destination.waiting.isEmpty())) {
                dequeue();
                return true;
            }
            if (!queued) {
                enqueue();
            }
            if (room) {
                wake();
            }
            return false;
        }

        void take() {
            destination.outstanding++;
            turn = Math.max(0, turn - 1);
        }

        void giveBack(int requests) {
            destination.outstanding -= requests;
            wake();
        }

        private void enqueue() {
            queued = true;
            if (turn > 0) {
                destination.waiting.addFirst(this);
            } else {
                destination.waiting.addLast(this);
            }
            if (!destination.listed) {
                destination.listed = true;
                blocked.add(destination);
            }
        }

        private void dequeue() {
            if (queued) {
                queued = false;
                destination.waiting.remove(this);
            }
        }

        private void startTurn() {
            queued = false;
            turn = turn > 0 ? turn : arbiter.quota();
            unpark.run();
        }
    }
}
