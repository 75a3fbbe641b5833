package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.verbs.Gid;
import java.net.InetAddress;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/** The ports that each peer has said it has, and the pairs of ports that lately failed, for all loops. Thread-safe. */
final class PathMemory {
    static final long NEVER = Long.MAX_VALUE;

    private static final long LIFE_NS = 60_000_000_000L;
    private static final int MAX_ENTRIES = 4096;
    /** Stands for the peer's port if the peer took none. */
    private static final Gid ANY_PORT = new Gid(0, 0);

    private record Peer(Lane lane, InetAddress address) {}

    private record Pair(Peer peer, String device, Gid own, Gid other) {}

    private record Failure(long atNs, LaneException cause) {}

    private final LinkedHashMap<Peer, List<Gid>> ports = new LinkedHashMap<>();
    private final LinkedHashMap<Pair, Failure> failures = new LinkedHashMap<>();

    synchronized void onPorts(Lane lane, InetAddress peer, List<Gid> gids) {
        put(ports, new Peer(lane, peer), gids);
    }

    synchronized List<Gid> portsOf(Lane lane, InetAddress peer) {
        return ports.getOrDefault(new Peer(lane, peer), List.of());
    }

    /** {@code other} is null if the peer refused the offer of {@code path}. */
    synchronized void onFailed(
            Lane lane, InetAddress peer, Path path, @Nullable Gid other, LaneException cause, long nowNs) {
        put(failures, pair(lane, peer, path, other), new Failure(nowNs, cause));
    }

    synchronized void onWorked(Lane lane, InetAddress peer, Path path, Gid other) {
        failures.remove(pair(lane, peer, path, other));
        failures.remove(pair(lane, peer, path, null));
    }

    /** Returns the time since a pair failed, or {@link #NEVER}. */
    synchronized long sinceFailureNs(Lane lane, InetAddress peer, Path path, @Nullable Gid other, long nowNs) {
        Failure failure = failures.get(pair(lane, peer, path, other));
        return failure == null || nowNs - failure.atNs >= LIFE_NS ? NEVER : nowNs - failure.atNs;
    }

    /** The same for the best of the pairs that a server's path has with the ports of its client. */
    synchronized long sinceFailureNs(Lane lane, InetAddress peer, Path path, long nowNs) {
        long bestNs = portsOf(lane, peer).stream()
                .mapToLong(other -> sinceFailureNs(lane, peer, path, other, nowNs))
                .max()
                .orElse(NEVER);
        return Math.min(bestNs, sinceFailureNs(lane, peer, path, null, nowNs));
    }

    /** Returns the latest failure with a peer, unless the peer has refused a path since, which costs no wait. */
    synchronized @Nullable LaneException lastSlowFailure(Lane lane, InetAddress peer) {
        Peer wanted = new Peer(lane, peer);
        for (Map.Entry<Pair, Failure> entry : failures.reversed().entrySet()) {
            if (entry.getKey().peer.equals(wanted)) {
                return entry.getKey().other.equals(ANY_PORT) ? null : entry.getValue().cause;
            }
        }
        return null;
    }

    synchronized void clear() {
        ports.clear();
        failures.clear();
    }

    private static Pair pair(Lane lane, InetAddress peer, Path path, @Nullable Gid other) {
        return new Pair(new Peer(lane, peer), path.device().name(), path.gid().gid(), other == null ? ANY_PORT : other);
    }

    private static <K, V> void put(SequencedMap<K, V> map, K key, V value) {
        map.putLast(key, value);
        if (map.size() > MAX_ENTRIES) {
            map.pollFirstEntry();
        }
    }
}
