package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.memory.Mem;

/**
 * A CTL_REQ or CTL_RESP on its way out.
 *
 * @param type {@link Packet#CTL_REQ} or {@link Packet#CTL_RESP}
 */
record ControlMessage(int type, SrdAddress from, SrdAddress to) {
    /** Writes the packet and returns its length. */
    int encode(long packet) {
        Packet.writeHeader(packet, type, 0, to.endpointId());
        if (type == Packet.CTL_RESP) {
            return Packet.HEADER_BYTES;
        }
        Mem.copy(from.toBytes(), 0, packet + Packet.HEADER_BYTES, SrdAddress.BYTES);
        return Packet.HEADER_BYTES + SrdAddress.BYTES;
    }
}
