package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Registrar;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One stream's use of a link's adapter. It tells the peer when a stream that has left is done with its keys. */
final class StreamAccess implements DirectAccess {
    private final Trunk trunk;
    private final TrunkStream stream;
    private final DirectAccess link;
    private final Transfers shared;
    private int transfers;
    private boolean hasKeys;
    private boolean peerLeft;

    StreamAccess(Trunk trunk, TrunkStream stream, DirectAccess link) {
        this.trunk = trunk;
        this.stream = stream;
        this.link = link;
        shared = trunk.transfers(link);
    }

    @Override
    public Registrar registrar() {
        return link.registrar();
    }

    @Override
    public KnownMemory knownMemory() {
        return link.knownMemory();
    }

    @Override
    public boolean canRead() {
        return link.canRead();
    }

    @Override
    public boolean canWrite() {
        return link.canWrite();
    }

    @Override
    public void commitByReference(long address, int length, int key, ReferenceCounted pin, ReferenceCounted buffer) {
        stream.beforeCommit(length);
        link.commitByReference(address, length, key, pin, buffer);
    }

    @Override
    public @Nullable ByteBuf takePayload() {
        return link.takePayload();
    }

    @Override
    public void start(Transfer transfer) {
        transfers++;
        shared.add(stream.id, transfer.part(0, transfer.length(), failure -> {
            transfer.completion().onComplete(failure);
            transfers--;
            returnKeysIfDone();
        }));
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

    void onPeerLeft() {
        peerLeft = true;
    }

    void onLeft() {
        shared.cancel(stream.id);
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
