package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.verbs.Gid;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * What follows a lane's own address. The first release sends none, and ignores it.
 *
 * @param ports the GIDs of the ports that this end could have used
 * @param window its first {@link FrameCredit}, or 0 if there is no tail
 */
record AddressTail(List<Gid> ports, int window) {
    private static final int MAX_PORTS = 12;

    static AddressTail parse(byte[] untrusted, int from) {
        ByteBuffer in = ByteBuffer.wrap(untrusted).position(from);
        List<Gid> ports = new ArrayList<>();
        for (int left = in.hasRemaining() ? Byte.toUnsignedInt(in.get()) : 0;
                left > 0 && in.remaining() >= Gid.BYTES;
                left--) {
            ports.add(Gid.read(in));
        }
        return new AddressTail(
                List.copyOf(ports), in.remaining() >= Short.BYTES ? Short.toUnsignedInt(in.getShort()) : 0);
    }

    byte[] appendTo(byte[] address) {
        int count = Math.min(ports.size(), MAX_PORTS);
        ByteBuffer out = ByteBuffer.allocate(address.length + 1 + count * Gid.BYTES + Short.BYTES)
                .put(address)
                .put((byte) count);
        ports.subList(0, count).forEach(port -> out.put(port.toBytes()));
        return out.putShort((short) window).array();
    }
}
