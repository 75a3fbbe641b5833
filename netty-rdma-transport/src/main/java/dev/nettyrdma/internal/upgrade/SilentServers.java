package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import java.net.InetSocketAddress;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The servers on other hosts that one loop has asked aside in vain. Each is left alone for as long again as it has been
 * silent, up to a limit. One answer ends that for all connections to it.
 */
final class SilentServers implements AutoCloseable {
    /** A server that has just started may take this long over its first answer. */
    private static final long GRACE_NS = 200_000_000;

    private static final long MAX_PAUSE_NS = 30_000_000_000L;
    private static final int MAX_SERVERS = 1024;

    private static final class Silence {
        final long sinceNs;
        final Set<Timer> waiting = new HashSet<>(0);
        long untilNs;
        String reason = "";

        Silence(long sinceNs) {
            this.sinceNs = sinceNs;
        }
    }

    private final Loop loop;
    private final LinkedHashMap<InetSocketAddress, Silence> servers = new LinkedHashMap<>();

    private SilentServers(Loop loop) {
        this.loop = loop;
    }

    static SilentServers of(Loop loop) {
        return loop.local(SilentServers.class, SilentServers::new);
    }

    void onUnanswered(InetSocketAddress server, String reason) {
        long nowNs = loop.nanoTime();
        Silence silence = servers.computeIfAbsent(server, _ -> new Silence(nowNs));
        long silentNs = nowNs - silence.sinceNs;
        silence.untilNs = nowNs + (silentNs < GRACE_NS ? 0 : Math.min(silentNs, MAX_PAUSE_NS));
        silence.reason = reason;
        if (servers.size() > MAX_SERVERS) {
            servers.pollFirstEntry();
        }
    }

    void onAnswered(InetSocketAddress server) {
        Silence silence = servers.remove(server);
        if (silence != null) {
            silence.waiting.stream().filter(Timer::isScheduled).forEach(timer -> loop.schedule(timer, 0));
        }
    }

    /** If the server is not to be asked now, sets the timer for when it is, and returns why. */
    @Nullable
    String postpone(InetSocketAddress server, Timer timer) {
        Silence silence = servers.get(server);
        if (silence == null) {
            return null;
        }
        long pauseNs = silence.untilNs - loop.nanoTime();
        if (pauseNs <= 0) {
            silence.waiting.remove(timer);
            return null;
        }
        silence.waiting.add(timer);
        loop.schedule(timer, pauseNs);
        return silence.reason;
    }

    void forget(InetSocketAddress server, Timer timer) {
        Silence silence = servers.get(server);
        if (silence != null) {
            silence.waiting.remove(timer);
        }
    }

    @Override
    public void close() {
        servers.clear();
    }
}
