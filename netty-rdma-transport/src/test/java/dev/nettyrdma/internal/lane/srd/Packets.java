package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Mem;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;

/** Builds packets in one buffer that is overwritten each time, as a receive slot is. */
final class Packets {
    private final MemorySegment slot = Arena.ofAuto().allocate(1024);
    private final Packet view = new Packet();

    /** Returns an ACK frame that carries {@code mark} as its position. */
    Packet frame(long endpointId, int sequence, long mark) {
        Packet.writeHeader(slot.address(), Packet.FRAME, sequence, endpointId);
        Frame.write(slot.address() + Packet.HEADER_BYTES, Frame.ACK, 0, 0, mark, 0, 0);
        return view.wrap(slot.address(), Packet.OVERHEAD_BYTES);
    }

    Packet control(int type, SrdAddress from, SrdAddress to) {
        return view.wrap(slot.address(), new ControlMessage(type, from, to).encode(slot.address()));
    }

    Packet of(byte[] bytes) {
        Mem.copy(bytes, 0, slot.address(), bytes.length);
        return view.wrap(slot.address(), bytes.length);
    }

    static byte[] bytes(Packet packet) {
        byte[] bytes = new byte[packet.length()];
        Mem.copy(packet.address(), bytes, 0, bytes.length);
        return bytes;
    }

    static String hex(Packet packet) {
        return HexFormat.of().formatHex(bytes(packet));
    }
}
