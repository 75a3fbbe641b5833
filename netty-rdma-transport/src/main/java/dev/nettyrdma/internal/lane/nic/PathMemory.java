package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.verbs.Gid;
import java.net.InetAddress;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/** The ports that each peer has said it has, and the pairs of ports that lately failed, for all loops. Thread-safe. */
final class PathMemory {
    static final long NEVER = Long.MAX_VALUE;

    /** It counts from a peer's latest failure, so that no pair is forgotten while the others are still being tried. */
    private static final long LIFE_NS = 60_000_000_000L;

    private static final int MAX_PEERS = 4096;
    private static final int MAX_PAIRS = 256;
    /** Stands for the peer's port if the peer took none. */
    private static final Gid ANY_PORT = new Gid(0, 0);

    private record Key(Lane lane, InetAddress address) {}

    /** It names our port, not our GID: another GID of the port would only fail as slowly, and hide the cause. */
    private record Pair(String device, int port, Gid other) {
        static Pair of(Path path, @Nullable Gid other) {
            return new Pair(path.device().name(), path.port().number(), other == null ? ANY_PORT : other);
        }
    }

    private record Failure(long atNs, LaneException cause) {}

    private static final class Peer {
        /** The latest is last. */
        final SequencedMap<Pair, Failure> failures = new LinkedHashMap<>();

        List<Gid> ports = List.of();
    }

    private final SequencedMap<Key, Peer> peers = new LinkedHashMap<>();

    synchronized void onPorts(Lane lane, InetAddress peer, List<Gid> gids) {
        peer(lane, peer).ports = gids;
    }

    synchronized List<Gid> portsOf(Lane lane, InetAddress peer) {
        return peer(lane, peer).ports;
    }

    /** {@code other} is null if the peer refused the offer of {@code path}. */
    synchronized void onFailed(
            Lane lane, InetAddress peer, Path path, @Nullable Gid other, LaneException cause, long nowNs) {
        put(failures(lane, peer, nowNs), Pair.of(path, other), new Failure(nowNs, cause), MAX_PAIRS);
    }

    synchronized void onWorked(Lane lane, InetAddress peer, Path path, Gid other) {
        peer(lane, peer).failures.remove(Pair.of(path, other));
        peer(lane, peer).failures.remove(Pair.of(path, null));
    }

    /** Returns the time since a pair failed, or {@link #NEVER}. */
    synchronized long sinceFailureNs(Lane lane, InetAddress peer, Path path, @Nullable Gid other, long nowNs) {
        Failure failure = failures(lane, peer, nowNs).get(Pair.of(path, other));
        return failure == null ? NEVER : nowNs - failure.atNs;
    }

    /** The same for the best of the pairs that a server's path has with the ports of its client. */
    synchronized long sinceFailureNs(Lane lane, InetAddress peer, Path path, long nowNs) {
        long bestNs = portsOf(lane, peer).stream()
                .mapToLong(other -> sinceFailureNs(lane, peer, path, other, nowNs))
                .max()
                .orElse(NEVER);
        return Math.min(bestNs, sinceFailureNs(lane, peer, path, null, nowNs));
    }

    /** Returns the latest failure with a peer, unless that was the peer's refusal of a path, which costs no wait. */
    synchronized @Nullable LaneException lastSlowFailure(Lane lane, InetAddress peer) {
        Map.Entry<Pair, Failure> last = peer(lane, peer).failures.lastEntry();
        return last == null || last.getKey().other.equals(ANY_PORT) ? null : last.getValue().cause;
    }

    synchronized void clear() {
        peers.clear();
    }

    private SequencedMap<Pair, Failure> failures(Lane lane, InetAddress address, long nowNs) {
        SequencedMap<Pair, Failure> failures = peer(lane, address).failures;
        if (!failures.isEmpty() && nowNs - failures.lastEntry().getValue().atNs >= LIFE_NS) {
            failures.clear();
        }
        return failures;
    }

    private Peer peer(Lane lane, InetAddress address) {
        Key key = new Key(lane, address);
        Peer peer = Objects.requireNonNullElseGet(peers.get(key), Peer::new);
        put(peers, key, peer, MAX_PEERS);
        return peer;
    }

    private static <K, V> void put(SequencedMap<K, V> map, K key, V value, int maxSize) {
        map.putLast(key, value);
        if (map.size() > maxSize) {
            map.pollFirstEntry();
        }
    }
}
