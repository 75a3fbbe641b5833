package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.SharedMemory;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import io.netty.channel.ChannelHandler;
import java.io.IOException;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.UUID;

/** A scripted peer that has reached SHM, and holds its own mapping of the rings. */
final class ScriptedRings implements AutoCloseable {
    static final int RING_BYTES = ShmLane.MIN_RING_BYTES;

    final ScriptedPeer socket;
    final RdmaSocketChannel product;
    /** The ring that the product reads. */
    final Ring out;
    /** The ring that the product writes. */
    final Ring in;

    private final long mapping;
    private final Doorbell doorbell;
    private long tail;

    /** The rig's rings must have the least size. */
    ScriptedRings(Rig rig, ScriptedPeer.Role role, ChannelHandler... handlers) throws Exception {
        this(ScriptedPeer.greeted(rig, role, List.of(Lane.SHM, Lane.TCP), handlers), role);
    }

    ScriptedRings(ScriptedPeer greeted, ScriptedPeer.Role role) throws Exception {
        socket = greeted;
        ShmHandshake.Result shared;
        if (role == ScriptedPeer.Role.CLIENT) {
            Control.Offer offer = socket.await(Control.Offer.class);
            shared = ShmHandshake.asClient(offer.address().array(), null, new UUID(0, 0))
                    .complete();
            socket.send(new Control.Answer(offer.generation(), ByteBuffer.allocate(0)))
                    .await(Control.Commit.class);
        } else {
            ShmHandshake handshake = ShmHandshake.asServer(RING_BYTES, null, new UUID(0, 0));
            socket.send(new Control.Offer(1, Lane.SHM, ByteBuffer.wrap(handshake.address()), 0))
                    .await(Control.Answer.class);
            shared = handshake.complete();
            socket.send(new Control.Commit(1, Lane.SHM, Control.SwitchReason.WIREUP, List.of(), null));
        }
        mapping = shared.mapping();
        doorbell = new Doorbell(shared.socket());
        out = Ring.writtenBy(role == ScriptedPeer.Role.SERVER, mapping, RING_BYTES);
        in = Ring.writtenBy(role == ScriptedPeer.Role.CLIENT, mapping, RING_BYTES);
        product = Await.result(socket.product);
        assertThat(product.lane()).isEqualTo(Lane.SHM);
    }

    void publish(byte[] frame) {
        publish(frame.length, frame);
    }

    /** Writes a record whose length word may say anything. The frame is cut at the end of the ring. */
    void publish(long word, byte[] frame) {
        long record = out.at(tail);
        int length = Math.min(frame.length, out.bytesToEnd(tail) - Ring.FRAME_OFFSET);
        Mem.copy(frame, 0, record + Ring.FRAME_OFFSET, length);
        tail += Ring.recordBytes(length);
        Mem.putLong(out.at(tail), 0);
        Mem.putLongRelease(record, word);
        wake();
    }

    void wake() {
        doorbell.ring();
    }

    void awaitFirstRecord() throws Exception {
        Await.until("the product has written", () -> Mem.getLongAcquire(in.at(0)) != 0);
    }

    byte[] wholeFile() {
        return Mem.segment(mapping, Ring.fileBytes(RING_BYTES)).toArray(ValueLayout.JAVA_BYTE);
    }

    @Override
    public void close() throws IOException {
        socket.close();
        doorbell.close();
        SharedMemory.unmap(mapping, Ring.fileBytes(RING_BYTES));
    }
}
