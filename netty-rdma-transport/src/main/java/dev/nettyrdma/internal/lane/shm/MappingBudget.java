package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the lane from using up {@code vm.max_map_count}. A JVM dies when it cannot map a thread's stack or grow its
 * heap, so links must stop well before {@code mmap} fails. Thread-safe.
 *
 * <p>Counting the process's mappings takes time in proportion to their number, so one count allows a batch of links.
 */
final class MappingBudget {
    private static final Path LIMIT = Path.of("/proc/sys/vm/max_map_count");
    private static final Path MAPPINGS = Path.of("/proc/self/maps");
    /** One part in this many of the limit is left to the rest of the process. */
    private static final int RESERVE_PARTS = 32;

    private static final int MIN_BATCH = 32;
    /** The rest of the process maps memory too, so a count gets stale. */
    private static final long COUNT_VALID_NS = 2_000_000_000;

    private int links;
    private long allowedLinks;
    private long countedNs;
    private @Nullable String refusal;

    /** Takes one mapping's worth, until {@link #release}. */
    synchronized void acquire(long nowNs) throws LaneException {
        if (nowNs - countedNs > COUNT_VALID_NS || (links >= allowedLinks && refusal == null)) {
            count();
            countedNs = nowNs;
        }
        if (links >= allowedLinks && refusal != null) {
            throw new LaneException(Reason.SETUP, refusal);
        }
        links++;
    }

    synchronized void release() {
        links--;
    }

    private void count() throws LaneException {
        // Not Files.lines, which fails on a thread whose interrupt flag is set.
        try (BufferedReader mappings = Files.newBufferedReader(MAPPINGS, StandardCharsets.ISO_8859_1)) {
            long limit = Long.parseLong(Files.readAllLines(LIMIT).getFirst());
            long used = mappings.lines().count();
            long room = limit - limit / RESERVE_PARTS - used;
            long batch = Math.max(MIN_BATCH, links / 8);
            allowedLinks = links + Math.min(room, batch);
            refusal = room > batch
                    ? null
                    : "the process has " + used + " memory mappings, close to the limit of " + limit
                            + "; raise vm.max_map_count";
        } catch (NoSuchFileException | AccessDeniedException withoutProc) {
            allowedLinks = Long.MAX_VALUE;
        } catch (IOException e) {
            throw ShmLane.setupFailure(e);
        }
    }
}
