package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.Loop;
import java.net.InetAddress;
import java.security.SecureRandom;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The trunks of one loop, and the keys by which a connection finds the one that it may join. */
public final class Trunks implements AutoCloseable {
    /** A client that calls more addresses than this forgets the oldest, which only costs a new trunk. */
    private static final int MAX_LOOP_IDS = 4096;

    private static final SecureRandom RANDOM = new SecureRandom();

    sealed interface Key {}

    /** Connections share on the server if they come from one client loop, and would build the same link. */
    record ServerKey(UUID clientLoop, Lane lane, InetAddress local, List<?> settings) implements Key {}

    /** The client is told which trunk to join. */
    record ClientKey(UUID clientLoop, Lane lane, long trunk) implements Key {}

    private record Destination(InetAddress remote, InetAddress local, List<?> settings) {}

    final Loop loop;
    private final Set<Trunk> all = new HashSet<>();
    private final Map<Key, Trunk> joinable = new HashMap<>();
    private final Map<Key, Preparation> preparing = new HashMap<>();
    private final LinkedHashMap<Destination, UUID> loopIds = new LinkedHashMap<>(16, 0.75f, true);
    private long opened;
    private boolean shuttingDown;

    private Trunks(Loop loop) {
        this.loop = loop;
    }

    public static Trunks of(Loop loop) {
        return loop.local(Trunks.class, Trunks::new);
    }

    /**
     * Returns the secret by which a client names this loop to a server. Each IP address gets another, so that one host
     * cannot pose as this loop to a second. So does each set of link settings, which keeps their connections apart.
     */
    UUID loopId(InetAddress remote, InetAddress local, List<?> settings) {
        UUID id = loopIds.computeIfAbsent(new Destination(remote, local, settings), _ -> UUID.randomUUID());
        if (loopIds.size() > MAX_LOOP_IDS) {
            loopIds.pollFirstEntry();
        }
        return id;
    }

    /** Returns a number that cannot be guessed, and is not 0. */
    static long newSecret() {
        return RANDOM.nextLong() | 1;
    }

    @Nullable
    Trunk find(Key key) {
        return joinable.get(key);
    }

    long nextNumber() {
        return ++opened;
    }

    /** Returns the preparation that is under way for a key, or starts one. */
    Preparation prepare(@Nullable Key key, Supplier<CompletableFuture<LaneProvider.Prepared>> start) {
        Preparation preparation = preparing.get(key);
        if (preparation == null) {
            preparation = new Preparation(start.get(), () -> preparing.remove(key));
            if (key != null) {
                preparing.put(key, preparation);
            }
        }
        return preparation;
    }

    /** Starts to build a trunk. Without a key, it is not shared. */
    Trunk open(@Nullable Key key, long id, Route first, LaneProvider.Prepared prepared, boolean server)
            throws LaneException {
        Trunk trunk = new Trunk(this, key, id, first, prepared, server);
        all.add(trunk);
        if (key != null && !shuttingDown) {
            joinable.putIfAbsent(key, trunk);
        }
        return trunk;
    }

    @SuppressWarnings("ReferenceEquality")
    boolean holds(Trunk trunk) {
        return joinable.get(trunk.key) == trunk;
    }

    void withdraw(Trunk trunk) {
        joinable.remove(trunk.key, trunk);
    }

    void remove(Trunk trunk) {
        withdraw(trunk);
        all.remove(trunk);
    }

    public boolean isEmpty() {
        return all.isEmpty();
    }

    /** Ends the empty trunks now, and each other one with its last stream. */
    @Override
    public void close() {
        shuttingDown = true;
        List.copyOf(joinable.values()).forEach(Trunk::retire);
    }
}
