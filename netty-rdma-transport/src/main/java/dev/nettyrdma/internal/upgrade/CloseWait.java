package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.Descriptors;
import dev.nettyrdma.internal.settings.Settings;
import java.util.concurrent.TimeUnit;

/** A close that has to wait for the peer, which it does until the socket has sent nothing for the linger time. */
final class CloseWait {
    private static final long FIRST_PAUSE_NS = 200_000;
    private static final long MAX_PAUSE_NS = 50_000_000;

    private final Loop loop;
    private final NativeSocket socket;
    private final long lingerNs;
    private final boolean isDeadline;
    private final boolean endsWhenSent;
    private final Runnable onOver;
    private final Timer timer = new Timer(this::check);
    private long pauseNs = FIRST_PAUSE_NS;
    private long progressNs;
    private int leftBytes;
    private boolean waiting = true;

    /**
     * Starts to wait, and holds the loop.
     *
     * @param soLinger if positive, the seconds to wait whatever the progress
     * @param endsWhenSent whether it is also over when the peer's kernel has everything
     */
    CloseWait(Loop loop, NativeSocket socket, Settings settings, int soLinger, boolean endsWhenSent, Runnable onOver) {
        this.loop = loop;
        this.socket = socket;
        this.endsWhenSent = endsWhenSent;
        this.onOver = onOver;
        isDeadline = soLinger > 0;
        lingerNs = isDeadline ? TimeUnit.SECONDS.toNanos(soLinger) : settings.nanos(ConnectionSettings.LINGER);
        progressNs = loop.nanoTime();
        loop.hold();
        loop.schedule(timer, 0);
    }

    private void check() {
        int left = socket.isOpen() ? Descriptors.unacknowledgedBytes(socket.fd()) : 0;
        progressNs = left == leftBytes || isDeadline ? progressNs : loop.nanoTime();
        leftBytes = left;
        if ((endsWhenSent && left == 0) || loop.nanoTime() - progressNs >= lingerNs) {
            cancel();
            onOver.run();
        } else {
            loop.schedule(timer, pauseNs);
            pauseNs = Math.min(2 * pauseNs, MAX_PAUSE_NS);
        }
    }

    void cancel() {
        if (waiting) {
            waiting = false;
            timer.cancel();
            loop.release();
        }
    }
}
