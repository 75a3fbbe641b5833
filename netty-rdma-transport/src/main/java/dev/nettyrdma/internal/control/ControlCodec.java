package dev.nettyrdma.internal.control;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.control.Control.SwitchReason;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.settings.Text;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Encodes control messages, little-endian. Decoding ignores unknown types, unknown lanes in a list, and bytes after
 * the last known field, which is how later releases add to the protocol.
 */
public final class ControlCodec {
    private static final int HELLO = 1;
    private static final int WELCOME = 2;
    private static final int ABORT = 3;
    private static final int PRESENCE = 4;
    private static final int OFFER = 5;
    private static final int ANSWER = 6;
    private static final int DOWN = 7;
    private static final int COMMIT = 8;
    private static final int REQUEST = 9;
    private static final int OUTCOME = 10;
    private static final int CREDIT_REQUEST = 11;
    private static final int EXITING = 12;
    private static final int RAIL = 15;

    private static final int MAX_TEXT_BYTES = 1024;
    private static final UUID NO_LOOP = new UUID(0, 0);
    // A value's code is its index.
    private static final List<Lane> LANES = List.of(Lane.TCP, Lane.SHM, Lane.RC, Lane.SRD);
    static final List<Reason> REASONS = List.of(Reason.values());
    private static final List<SwitchReason> SWITCH_REASONS = List.of(SwitchReason.values());

    private ControlCodec() {}

    public static byte[] encode(Control message) {
        ByteBuf out = Unpooled.wrappedBuffer(new byte[sizeBound(message)]).clear();
        switch (message) {
            case Control.Hello hello -> {
                out.writeByte(HELLO).writeShortLE(hello.minVersion()).writeShortLE(hello.maxVersion());
                writeId(out, hello.host());
                writeLanes(out, hello.lanes());
                writeId(out, hello.loop());
            }
            case Control.Welcome(int version, boolean accepting, List<Lane> lanes) ->
                writeLanes(out.writeByte(WELCOME).writeShortLE(version).writeBoolean(accepting), lanes);
            case Control.Abort(String text) -> writeText(out.writeByte(ABORT), text);
            case Control.Presence presence -> {
                writeLanes(out.writeByte(PRESENCE).writeBoolean(presence.present()), presence.lanes());
                writeId(out, presence.loop());
            }
            case Control.Offer(int generation, Lane lane, ByteBuffer address, long trunk) -> {
                writeBlob(out.writeByte(OFFER).writeIntLE(generation).writeByte(LANES.indexOf(lane)), address);
                if (trunk != 0) {
                    out.writeLongLE(trunk);
                }
            }
            case Control.Answer(int generation, ByteBuffer address) ->
                writeBlob(out.writeByte(ANSWER).writeIntLE(generation), address);
            case Control.Down(int generation, Reason reason, String text) ->
                writeText(out.writeByte(DOWN).writeIntLE(generation).writeByte(REASONS.indexOf(reason)), text);
            case Control.Commit commit -> writeCommit(out.writeByte(COMMIT), commit);
            case Control.Request(Lane lane) -> out.writeByte(REQUEST).writeByte(LANES.indexOf(lane));
            case Control.Outcome(String failure) -> writeText(out.writeByte(OUTCOME), failure);
            case Control.CreditRequest(long offset) ->
                out.writeByte(CREDIT_REQUEST).writeLongLE(offset);
            case Control.Exiting(long offset) -> out.writeByte(EXITING).writeLongLE(offset);
            case Control.Rail rail -> RailCodec.write(out.writeByte(RAIL), rail);
        }
        return ByteBufUtil.getBytes(out);
    }

    /** Returns null for a message of a later release. */
    public static @Nullable Control decode(byte[] bytes) throws ProtocolException {
        ByteBuf in = Unpooled.wrappedBuffer(bytes);
        try {
            return switch (in.readUnsignedByte()) {
                case HELLO ->
                    new Control.Hello(
                            in.readUnsignedShortLE(),
                            in.readUnsignedShortLE(),
                            readId(in),
                            readLanes(in),
                            readLoop(in));
                case WELCOME -> new Control.Welcome(in.readUnsignedShortLE(), in.readBoolean(), readLanes(in));
                case ABORT -> new Control.Abort(readText(in));
                case PRESENCE -> new Control.Presence(in.readBoolean(), readLanes(in), readLoop(in));
                case OFFER -> new Control.Offer(in.readIntLE(), readLane(in), readAddress(in), readTrunk(in));
                case ANSWER -> new Control.Answer(in.readIntLE(), readAddress(in));
                case DOWN -> new Control.Down(in.readIntLE(), readCode(in, REASONS), readText(in));
                case COMMIT ->
                    new Control.Commit(
                            in.readIntLE(), readLane(in), readCode(in, SWITCH_REASONS), readRefusals(in), readJoin(in));
                case REQUEST -> new Control.Request(readLane(in));
                case OUTCOME -> new Control.Outcome(readText(in));
                case CREDIT_REQUEST -> new Control.CreditRequest(in.readLongLE());
                case EXITING -> new Control.Exiting(in.readLongLE());
                case RAIL -> RailCodec.read(in);
                default -> null;
            };
        } catch (IndexOutOfBoundsException e) {
            throw new ProtocolException("a control message of " + bytes.length + " bytes is cut short");
        }
    }

    private static int sizeBound(Control message) {
        int texts = message instanceof Control.Commit commit ? commit.refusals().size() : 1;
        return 64 + texts * (MAX_TEXT_BYTES + 4);
    }

    private static void writeCommit(ByteBuf out, Control.Commit commit) {
        out.writeIntLE(commit.generation()).writeByte(LANES.indexOf(commit.lane()));
        out.writeByte(SWITCH_REASONS.indexOf(commit.motive()))
                .writeByte(commit.refusals().size());
        for (Refusal refusal : commit.refusals()) {
            out.writeByte(LANES.indexOf(refusal.lane())).writeByte(REASONS.indexOf(refusal.reason()));
            writeText(out, refusal.text());
        }
        if (commit.join() instanceof Control.Join(long trunk, int stream, long nonce)) {
            out.writeLongLE(trunk).writeShortLE(stream).writeLongLE(nonce);
        }
    }

    private static void writeId(ByteBuf out, @Nullable UUID id) {
        if (id != null) {
            out.writeLongLE(id.getMostSignificantBits()).writeLongLE(id.getLeastSignificantBits());
        }
    }

    private static UUID readId(ByteBuf in) {
        return new UUID(in.readLongLE(), in.readLongLE());
    }

    // The fields of wire version 2 come last. They are absent or zero if there is nothing to say.

    private static @Nullable UUID readLoop(ByteBuf in) {
        UUID id = in.isReadable(2 * Long.BYTES) ? readId(in) : NO_LOOP;
        return id.equals(NO_LOOP) ? null : id;
    }

    private static long readTrunk(ByteBuf in) {
        return in.isReadable(Long.BYTES) ? in.readLongLE() : 0;
    }

    private static Control.@Nullable Join readJoin(ByteBuf in) {
        long trunk = readTrunk(in);
        return trunk == 0 ? null : new Control.Join(trunk, in.readUnsignedShortLE(), in.readLongLE());
    }

    private static void writeLanes(ByteBuf out, List<Lane> lanes) {
        out.writeByte(lanes.size());
        lanes.forEach(lane -> out.writeByte(LANES.indexOf(lane)));
    }

    static void writeText(ByteBuf out, String text) {
        byte[] bytes = text.getBytes(StandardCharsets.US_ASCII);
        writeBlob(out, ByteBuffer.wrap(bytes, 0, Math.min(bytes.length, MAX_TEXT_BYTES)));
    }

    static void writeBlob(ByteBuf out, ByteBuffer blob) {
        out.writeShortLE(blob.remaining()).writeBytes(blob.duplicate());
    }

    private static List<Lane> readLanes(ByteBuf in) {
        List<Lane> lanes = new ArrayList<>();
        for (int left = in.readUnsignedByte(); left > 0; left--) {
            int code = in.readUnsignedByte();
            if (code < LANES.size() && !lanes.contains(LANES.get(code))) {
                lanes.add(LANES.get(code));
            }
        }
        return List.copyOf(lanes);
    }

    private static Lane readLane(ByteBuf in) throws ProtocolException {
        int code = in.readUnsignedByte();
        if (code >= LANES.size()) {
            throw new ProtocolException("unknown lane " + code);
        }
        return LANES.get(code);
    }

    /** A code from a later release reads as the first value. */
    static <T> T readCode(ByteBuf in, List<T> values) {
        int code = in.readUnsignedByte();
        return values.get(code < values.size() ? code : 0);
    }

    private static List<Refusal> readRefusals(ByteBuf in) throws ProtocolException {
        List<Refusal> refusals = new ArrayList<>();
        for (int left = in.readUnsignedByte(); left > 0; left--) {
            refusals.add(new Refusal(readLane(in), readCode(in, REASONS), readText(in)));
        }
        return refusals;
    }

    static String readText(ByteBuf in) throws ProtocolException {
        return Text.printable(new String(readBlob(in, MAX_TEXT_BYTES), StandardCharsets.ISO_8859_1));
    }

    static ByteBuffer readAddress(ByteBuf in) throws ProtocolException {
        return ByteBuffer.wrap(readBlob(in, Link.MAX_ADDRESS_BYTES));
    }

    private static byte[] readBlob(ByteBuf in, int maxBytes) throws ProtocolException {
        int length = in.readUnsignedShortLE();
        if (length > maxBytes) {
            throw new ProtocolException("a field of " + length + " bytes is over its limit of " + maxBytes);
        }
        byte[] blob = new byte[length];
        in.readBytes(blob);
        return blob;
    }
}
