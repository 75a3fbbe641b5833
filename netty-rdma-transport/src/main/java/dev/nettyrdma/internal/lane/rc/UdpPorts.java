package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.settings.Warnings;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;

/** The UDP source ports that the process's queue pairs use, and the warnings given about them. Thread-safe. */
final class UdpPorts {

    private static final int MAX_PORT = 0xffff;
    private static final int MAX_AVOIDED = 16;

    final Warnings warnings;

    private final BitSet taken = new BitSet();
    private final Map<Integer, Integer> users = new HashMap<>();

    /** Ports whose path was bad, oldest first. They count as taken. */
    private final ArrayDeque<Integer> avoided = new ArrayDeque<>();

    private int wraps;
    private int held;

    UdpPorts(Warnings warnings) {
        this.warnings = warnings;
    }

    /** Returns the lowest free port from {@code base}; when all are taken, each of them again in turn. */
    synchronized int acquire(int base) {
        int port = taken.nextClearBit(base);
        if (port > MAX_PORT) {
            warnings.warnOnce("every UDP source port from " + base + " to " + MAX_PORT
                    + " is in use, so connections now share them");
            port = base + Math.floorMod(wraps++, MAX_PORT + 1 - base);
        }
        taken.set(port);
        users.merge(port, 1, Integer::sum);
        held++;
        return port;
    }

    /** Keeps a port from the next links, until others have been bad or no port is in use. */
    synchronized void releaseBad(int port) {
        avoided.add(port);
        if (avoided.size() > MAX_AVOIDED) {
            free(avoided.remove());
        }
        forgetIfIdle();
    }

    synchronized void release(int port) {
        free(port);
        forgetIfIdle();
    }

    private void forgetIfIdle() {
        if (--held == 0) {
            avoided.forEach(this::free);
            avoided.clear();
        }
    }

    private void free(int port) {
        if (users.computeIfPresent(port, (key, count) -> count == 1 ? null : count - 1) == null) {
            taken.clear(port);
        }
    }
}
