package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.memory.Registrar;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One stream's use of its trunk's adapters. It tells the peer when a stream that has left is done with its keys. */
final class TrunkAccess implements StreamAccess {
    private final Trunk trunk;
    private final TrunkStream stream;

    private int transfers;
    private boolean hasKeys;
    private boolean peerLeft;

    TrunkAccess(Trunk trunk, TrunkStream stream) {
        this.trunk = trunk;
        this.stream = stream;
    }

    private DirectAccess primary() {
        return trunk.rails.primary().direct();
    }

    @Override
    public KnownMemory knownMemory() {
        return primary().knownMemory();
    }

    @Override
    public boolean canRead() {
        return primary().canRead();
    }

    @Override
    public boolean canWrite() {
        return primary().canWrite();
    }

    @Override
    public Map<Integer, Registrar> registrars() {
        Map<Integer, Registrar> byRail = new LinkedHashMap<>();
        for (Rail rail : trunk.rails.all()) {
            // The peer may be using one that this end is still proving.
            if (rail.state() != Rail.State.FAILED) {
                byRail.put(rail.id, rail.direct().registrar());
            }
        }
        return byRail;
    }

    @Override
    public boolean prepare(long address) {
        return trunk.slowPins.prepare(stream, primary(), address);
    }

    @Override
    public @Nullable Pin pin(long address, long length) {
        return primary().pin(address, length);
    }

    @Override
    public void commitByReference(long address, int length, Pin pin, ReferenceCounted buffer) {
        DirectAccess link = trunk.rails.inUse().direct();
        Pin own = knownMemory().pinAlso(pin, link.registrar(), address);
        if (own == null) {
            stream.commitCopy(address, length);
            return;
        }
        try {
            stream.beforeCommit(length);
            link.commitByReference(address, length, own.localKey(), own, buffer);
        } finally {
            own.release();
        }
    }

    @Override
    public @Nullable ByteBuf takePayload() {
        return trunk.rails.inUse().direct().takePayload();
    }

    @Override
    public void start(Transfer transfer) {
        transfers++;
        trunk.transfers.add(stream.id, transfer, failure -> {
            transfer.completion().onComplete(failure);
            transfers--;
            returnKeysIfDone();
        });
    }

    @Override
    public void onKeyQuery() {
        hasKeys = true;
    }

    @Override
    public CompletableFuture<Void> whenKeysUnused() {
        return stream.hasLeft() && !peerLeft && !trunk.isClosed()
                ? trunk.departures.awaitPeer(stream.id)
                : CompletableFuture.completedFuture(null);
    }

    @Override
    public <T> CompletableFuture<T> runSlowly(Callable<T> call) {
        return primary().runSlowly(call);
    }

    void onPeerLeft() {
        peerLeft = true;
    }

    void onLeft() {
        trunk.transfers.cancel(stream.id);
        returnKeysIfDone();
    }

    private void returnKeysIfDone() {
        if (hasKeys && transfers == 0 && stream.hasLeft()) {
            hasKeys = false;
            // A completion may not start a burst.
            trunk.loop().defer(new Task(stream::sendLeave));
        }
    }
}
