package dev.nettyrdma.internal.control;

import dev.nettyrdma.internal.link.LaneException;
import io.netty.buffer.ByteBuf;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** Encodes {@link Control.Rail}. It has a checksum, because damage on one socket would harm the whole trunk. */
final class RailCodec {
    private static final int ACK = 0;
    private static final int PING = 1;
    private static final int DEMAND = 2;
    private static final int OFFER = 3;
    private static final int ANSWER = 4;
    private static final int LATE = 5;
    private static final int REPLACE = 6;
    private static final int DOWN = 7;

    private RailCodec() {}

    static void write(ByteBuf out, Control.Rail envelope) {
        int checksumAt = out.writerIndex();
        out.writeIntLE(0)
                .writeIntLE(envelope.generation())
                .writeIntLE(envelope.sequence())
                .writeIntLE(envelope.expected());
        switch (envelope.message()) {
            case RailMessage.Ack _ -> out.writeByte(ACK);
            case RailMessage.Ping _ -> out.writeByte(PING);
            case RailMessage.Demand(int queuePairs, boolean hasRoom) ->
                out.writeByte(DEMAND).writeByte(queuePairs).writeBoolean(hasRoom);
            case RailMessage.Offer(int rail, int replaces, ByteBuffer address) ->
                ControlCodec.writeBlob(out.writeByte(OFFER).writeIntLE(rail).writeIntLE(replaces), address);
            case RailMessage.Answer(int rail, ByteBuffer address) ->
                ControlCodec.writeBlob(out.writeByte(ANSWER).writeIntLE(rail), address);
            case RailMessage.Late(int rail) -> out.writeByte(LATE).writeIntLE(rail);
            case RailMessage.Replace(int rail) -> out.writeByte(REPLACE).writeIntLE(rail);
            case RailMessage.Down(int rail, LaneException.Reason reason, String text) ->
                ControlCodec.writeText(
                        out.writeByte(DOWN).writeIntLE(rail).writeByte(ControlCodec.REASONS.indexOf(reason)), text);
        }
        out.setIntLE(checksumAt, checksum(out, checksumAt + Integer.BYTES));
    }

    /** A message of a later release reads as a ping, so that it keeps its place in the sequence. */
    static Control.Rail read(ByteBuf in) throws ProtocolException {
        if (in.readIntLE() != checksum(in, in.readerIndex())) {
            throw new ProtocolException("a message about a rail has a wrong checksum");
        }
        return new Control.Rail(
                in.readIntLE(),
                in.readIntLE(),
                in.readIntLE(),
                switch (in.readUnsignedByte()) {
                    case ACK -> new RailMessage.Ack();
                    case DEMAND -> new RailMessage.Demand(in.readUnsignedByte(), in.readBoolean());
                    case OFFER -> new RailMessage.Offer(in.readIntLE(), in.readIntLE(), ControlCodec.readAddress(in));
                    case ANSWER -> new RailMessage.Answer(in.readIntLE(), ControlCodec.readAddress(in));
                    case LATE -> new RailMessage.Late(in.readIntLE());
                    case REPLACE -> new RailMessage.Replace(in.readIntLE());
                    case DOWN ->
                        new RailMessage.Down(
                                in.readIntLE(),
                                ControlCodec.readCode(in, ControlCodec.REASONS),
                                ControlCodec.readText(in));
                    default -> new RailMessage.Ping();
                });
    }

    private static int checksum(ByteBuf message, int from) {
        CRC32C crc = new CRC32C();
        crc.update(message.nioBuffer(from, message.writerIndex() - from));
        return (int) crc.getValue();
    }
}
