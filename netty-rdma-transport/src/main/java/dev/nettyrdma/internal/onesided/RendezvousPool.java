package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.SlabPool;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.util.Objects;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/** One loop's registered memory for rendezvous reads. It is given back when no read has used it for a while. */
final class RendezvousPool implements AutoCloseable {
    private static final long MAX_BYTES = 16 << 20;
    private static final long IDLE_NS = 2_000_000_000;

    private final Loop loop;
    private final Timer idle = new Timer(this::onIdle);
    private @Nullable SlabPool pool;
    private @Nullable StreamAccess lastUser;

    RendezvousPool(Loop loop) {
        this.loop = loop;
    }

    ByteBuf allocate(StreamAccess direct, int bytes) {
        lastUser = direct;
        if (pool == null) {
            KnownMemory known = direct.knownMemory();
            pool = new SlabPool(known, Math.min(known.allocatorBytes(loop.settings()), MAX_BYTES), false);
        }
        loop.schedule(idle, IDLE_NS);
        return pool.newBuffer(ByteBufAllocator.DEFAULT, bytes, Integer.MAX_VALUE);
    }

    /** Unpinning the slabs may take milliseconds. */
    private void onIdle() {
        SlabPool unused = Objects.requireNonNull(pool);
        pool = null;
        Objects.requireNonNull(lastUser).runSlowly(Executors.callable(unused::close));
        lastUser = null;
    }

    /** Buffers in use stay valid: each slab is freed when its last one is released. */
    @Override
    public void close() {
        idle.cancel();
        if (pool != null) {
            pool.close();
            pool = null;
        }
    }
}
