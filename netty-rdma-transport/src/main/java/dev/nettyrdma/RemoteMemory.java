package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.memory.Lease;
import dev.nettyrdma.internal.onesided.Exposure;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.onesided.Request;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;

/** Checks the arguments of a channel's one-sided calls on the caller's thread, and carries them to the loop. */
final class RemoteMemory {
    /** Never started: it stands for any thread that is not the caller's. */
    private static final Thread OTHER_THREAD = Thread.ofVirtual().unstarted(() -> {});

    private RemoteMemory() {}

    static ExposedRegion expose(RdmaSocketChannel channel, MemorySegment memory, RegionAccess access) {
        check(memory, access != RegionAccess.READ);
        channel.requireProtocol();
        int rights =
                (access != RegionAccess.WRITE ? Exposure.READ : 0) | (access != RegionAccess.READ ? Exposure.WRITE : 0);
        ChannelPromise revoked = channel.newPromise();
        revoked.setUncancellable();
        RegionToken token = new RegionToken(ThreadLocalRandom.current().nextLong(), memory.byteSize());
        Lease lease = RdmaRuntime.get().knownMemory().lease(memory.address(), memory.byteSize());
        Exposure exposure = new Exposure(token.id(), memory, rights, lease, revoked::trySuccess);
        Runnable revoke = () -> channel.withConnection(connection -> connection.revoke(exposure), _ -> {});
        Connection open = channel.connection();
        if (open != null) {
            open.announce(exposure);
        }
        withOneSided(channel, oneSided -> oneSided.target().expose(exposure), _ -> exposure.discard());
        if (lease != null && !revoked.isDone()) {
            Runnable cancel = lease.onClose(revoke);
            revoked.addListener(_ -> cancel.run());
        }
        return new ExposedRegion(token, revoke, revoked);
    }

    static ChannelFuture transfer(
            RdmaSocketChannel channel, Request.Kind kind, RegionToken region, long offset, MemorySegment local) {
        try {
            check(local, kind == Request.Kind.READ);
        } catch (IllegalArgumentException e) {
            return channel.newFailedFuture(e);
        }
        if (offset < 0 || offset > region.length() - local.byteSize()) {
            return channel.newFailedFuture(new IOException(local.byteSize() + " bytes at offset " + offset
                    + " lie outside the region, which has " + region.length()));
        }
        return start(channel, kind, region.id(), offset, local);
    }

    static ChannelFuture fence(RdmaSocketChannel channel) {
        return start(channel, Request.Kind.FENCE, 0, 0, MemorySegment.NULL);
    }

    private static ChannelFuture start(
            RdmaSocketChannel channel, Request.Kind kind, long region, long offset, MemorySegment local) {
        ChannelPromise promise = channel.newPromise();
        // Only the completion tells when the local memory is no longer touched.
        promise.setUncancellable();
        Request request = new Request(kind, region, offset, local, promise);
        withOneSided(channel, oneSided -> oneSided.initiator().start(request), promise::tryFailure);
        return promise;
    }

    private static void withOneSided(
            RdmaSocketChannel channel, Consumer<OneSided> action, Consumer<Throwable> refused) {
        channel.withConnection(
                (Connection connection) -> {
                    OneSided oneSided = connection.oneSided();
                    if (oneSided != null) {
                        action.accept(oneSided);
                    } else {
                        refused.accept(new ClosedChannelException());
                    }
                },
                refused);
    }

    private static void check(MemorySegment memory, boolean written) {
        String problem = "";
        if (!memory.isNative()) {
            problem = "is on the Java heap; allocate it from an RdmaArena";
        } else if (memory.address() == 0 && memory.byteSize() > 0) {
            problem = "has a null address";
        } else if (!memory.scope().isAlive()) {
            problem = "belongs to an arena that is closed";
        } else if (!memory.isAccessibleBy(OTHER_THREAD)) {
            problem = "is confined to one thread; allocate it from an RdmaArena or a shared arena";
        } else if (written && memory.isReadOnly()) {
            problem = "is read-only, but would be written";
        }
        if (!problem.isEmpty()) {
            throw new IllegalArgumentException("the segment " + problem);
        }
    }
}
