package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;

/** A reusable view of one SRD datagram, valid for the call that it is passed to. */
final class Packet {
    static final int HEADER_BYTES = 16;
    /** The packet's header and a frame's: what comes before a payload. */
    static final int OVERHEAD_BYTES = HEADER_BYTES + Frame.HEADER_BYTES;

    /** The body is one {@link Frame}. */
    static final int FRAME = 1;
    /** The body is the sender's {@link SrdAddress}. */
    static final int CTL_REQ = 2;
    /** No body. */
    static final int CTL_RESP = 3;

    /** Just short of the wrap, so that every busy link crosses it and not one in a million. */
    static final int FIRST_SEQUENCE = -64;

    private static final int SEQUENCE = 4;
    private static final int ENDPOINT_ID = 8;

    private long address;
    private int length;

    static void writeHeader(long packet, int type, int sequence, long endpointId) {
        Mem.putInt(packet, type);
        Mem.putInt(packet + SEQUENCE, sequence);
        Mem.putLong(packet + ENDPOINT_ID, endpointId);
    }

    /** Copies a packet to unpinned memory of {@code capacity} bytes, where it can wait without holding a slot. */
    static ByteBuf copy(ByteBufAllocator allocator, long packet, int length, int capacity) {
        ByteBuf copy = allocator.directBuffer(capacity, capacity).writerIndex(length);
        Mem.copy(packet, Buffers.address(copy), length);
        return copy;
    }

    /** Points this view at a datagram of at least {@link #HEADER_BYTES}. */
    Packet wrap(long packetAddress, int packetLength) {
        address = packetAddress;
        length = packetLength;
        return this;
    }

    long address() {
        return address;
    }

    int length() {
        return length;
    }

    int type() {
        return Mem.getByte(address) & 0xff;
    }

    int sequence() {
        return Mem.getInt(address + SEQUENCE);
    }

    /** Returns the id of the endpoint that the packet is for. */
    long endpointId() {
        return Mem.getLong(address + ENDPOINT_ID);
    }

    long body() {
        return address + HEADER_BYTES;
    }

    int bodyBytes() {
        return length - HEADER_BYTES;
    }

    /** Refuses a packet whose type is unknown, or whose body is too short for its type. */
    void check() throws LaneException {
        boolean valid = switch (type()) {
            case FRAME -> bodyBytes() >= Frame.HEADER_BYTES;
            case CTL_REQ -> bodyBytes() >= SrdAddress.BYTES;
            case CTL_RESP -> true;
            default -> false;
        };
        if (!valid) {
            throw new LaneException(
                    Reason.PROTOCOL,
                    "the peer sent a malformed SRD packet (type " + type() + ", " + length
                            + " bytes); check that both ends run compatible releases");
        }
    }

    /** Returns the sender of a CTL_REQ. */
    SrdAddress source() throws LaneException {
        byte[] bytes = new byte[bodyBytes()];
        Mem.copy(body(), bytes, 0, bytes.length);
        return SrdAddress.parse(bytes);
    }

    /** Describes any datagram for the trace log, without its payload and with only a part of the endpoint id. */
    @Override
    public String toString() {
        String to = String.format(" to=..%04x", endpointId() & 0xffff);
        try {
            check();
            return switch (type()) {
                case CTL_REQ -> "CTL_REQ" + to + " from " + source();
                case CTL_RESP -> "CTL_RESP" + to;
                default -> "FRAME" + to + " seq=" + Integer.toUnsignedString(sequence()) + ' ' + describeFrame();
            };
        } catch (LaneException e) {
            return "MALFORMED" + to + " type=" + type() + " bytes=" + length;
        }
    }

    private String describeFrame() {
        long frame = body();
        String type = switch (Frame.type(frame)) {
            case Frame.DATA -> "DATA";
            case Frame.OPS -> "OPS";
            case Frame.ACK -> "ACK";
            case Frame.PROBE -> "PROBE";
            case Frame.CREDIT -> "CREDIT";
            case Frame.PING -> "PING";
            case Frame.PONG -> "PONG";
            default -> "type=" + Frame.type(frame);
        };
        return type + " length=" + Frame.length(frame) + " position=" + Frame.position(frame) + " received="
                + Frame.received(frame) + " limit=" + Frame.limit(frame);
    }
}
