package dev.nettyrdma.internal.lane.rc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Guest;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Records the RoCEv2 packets that go from rxe0 to rxe1, as they come out of the guest's cable. */
final class RoceCapture implements AutoCloseable {
    private static final String FILTER = "src host 192.0.2.1 and dst host 192.0.2.2 and udp dst port 4791";
    private static final int FILE_HEADER_BYTES = 24;
    private static final int RECORD_HEADER_BYTES = 16;
    private static final int UDP = 14 + 20;
    private static final int TRANSPORT_HEADER = UDP + 8;
    private static final int PAYLOAD = TRANSPORT_HEADER + 12;
    private static final int CRC_BYTES = 4;

    /** The opcodes of an RC SEND are 0 (first), 1 (middle), 2 (last) and 4 (only). */
    record Packet(int sourcePort, int opcode, int queuePair, int psn, ByteBuffer payload) {
        boolean isSend() {
            return opcode <= 2 || opcode == 4;
        }
    }

    private final Path file;
    private final Process tcpdump;

    RoceCapture(Path directory) throws IOException {
        Guest.requireGuest();
        file = directory.resolve("roce.pcap");
        List<String> command = new ArrayList<>(
                List.of("tcpdump -n -i veth1 -Z root -s 9000 -B 32768 -U --immediate-mode".split(" ", -1)));
        command.addAll(List.of("-w", file.toString(), FILTER));
        tcpdump = new ProcessBuilder(command).redirectErrorStream(true).start();
        assertThat(tcpdump.inputReader(UTF_8).readLine()).contains("listening on veth1");
    }

    /** Returns the whole packets written so far. */
    List<Packet> packets() throws IOException {
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(file)).order(ByteOrder.nativeOrder());
        List<Packet> packets = new ArrayList<>();
        for (int at = FILE_HEADER_BYTES; at + RECORD_HEADER_BYTES <= in.limit(); ) {
            int length = in.getInt(at + 8);
            at += RECORD_HEADER_BYTES;
            if (at + length <= in.limit()) {
                packets.add(parse(in.slice(at, length)));
            }
            at += length;
        }
        return packets;
    }

    @Override
    public void close() {
        tcpdump.destroy();
        tcpdump.onExit().join();
    }

    private static Packet parse(ByteBuffer packet) {
        int padding = packet.get(TRANSPORT_HEADER + 1) >> 4 & 3;
        return new Packet(
                Short.toUnsignedInt(packet.getShort(UDP)),
                Byte.toUnsignedInt(packet.get(TRANSPORT_HEADER)),
                packet.getInt(TRANSPORT_HEADER + 4) & 0xff_ffff,
                packet.getInt(TRANSPORT_HEADER + 8) & 0xff_ffff,
                packet.slice(PAYLOAD, packet.limit() - PAYLOAD - padding - CRC_BYTES));
    }
}
