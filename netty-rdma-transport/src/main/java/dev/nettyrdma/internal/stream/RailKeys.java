package dev.nettyrdma.internal.stream;

import java.net.ProtocolException;
import java.util.HashMap;
import java.util.Map;

/**
 * The keys of one range of memory, by rail. They travel as {@link Op#RAIL_KEY}s before the operation that names the
 * range. If none does, that operation's own key is rail 0's, which is all that wire version 1 has.
 */
public final class RailKeys {
    private static final int MAX_KEYS = 256;

    private final Map<Integer, Integer> arrived = new HashMap<>(0);

    /** Sends what must come first, and returns the key for the operation itself. */
    public static long send(Sender sender, Map<Integer, Integer> keys) {
        if (keys.size() > 1 || !keys.containsKey(0)) {
            keys.forEach((rail, key) -> sender.op(Op.RAIL_KEY, rail, Integer.toUnsignedLong(key), 0, 0));
        }
        return Integer.toUnsignedLong(keys.getOrDefault(0, 0));
    }

    public void onRailKey(long rail, long key) throws ProtocolException {
        arrived.put((int) rail, (int) key);
        if (arrived.size() > MAX_KEYS) {
            throw new ProtocolException("more than " + MAX_KEYS + " keys came for one range");
        }
    }

    /** Returns the keys for the operation that has just come with {@code ownKey}. */
    public Map<Integer, Integer> take(long ownKey) {
        Map<Integer, Integer> keys = arrived.isEmpty() ? Map.of(0, (int) ownKey) : Map.copyOf(arrived);
        arrived.clear();
        return keys;
    }
}
