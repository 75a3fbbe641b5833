package dev.nettyrdma.internal.lane.srd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.verbs.Gid;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The golden bytes of docs/internals/protocol.md. Changing them breaks connections with earlier releases. */
class SrdFormatTest {
    static final SrdAddress A =
            new SrdAddress(0x1122334455667788L, new Gid(0xfe80L << 48, 0xa), 0x0102, 0x0a0b0c0d, 8896, SrdAddress.READ);
    static final SrdAddress B = new SrdAddress(0xa1a2a3a4a5a6a7a8L, new Gid(0xfe80L << 48, 0xb), 7, 9, 4096, 0);

    private static final String A_BYTES =
            "01010000" + "c0220000" + "02010000" + "0d0c0b0a" + "8877665544332211" + "fe80000000000000000000000000000a";

    private final Packets packets = new Packets();

    @Test
    void address() throws LaneException {
        assertEquals(A_BYTES, HexFormat.of().formatHex(A.toBytes()));
        assertEquals(A, SrdAddress.parse(HexFormat.of().parseHex(A_BYTES)));
    }

    @Test
    void request() throws LaneException {
        Packet packet = packets.control(Packet.CTL_REQ, A, B);
        assertEquals("02000000" + "00000000" + "a8a7a6a5a4a3a2a1" + A_BYTES, Packets.hex(packet));
        assertEquals(A, packet.source());
        assertEquals("CTL_REQ to=..a7a8 from GID fe80:0:0:0:0:0:0:a QP 258", packet.toString());
    }

    @Test
    void response() {
        Packet packet = packets.control(Packet.CTL_RESP, B, A);
        assertEquals("03000000" + "00000000" + "8877665544332211", Packets.hex(packet));
        assertEquals("CTL_RESP to=..7788", packet.toString());
    }

    @Test
    void firstFrame() {
        Packet packet = packets.frame(B.endpointId(), Packet.FIRST_SEQUENCE, 5);
        assertEquals(
                "01000000" + "c0ffffff" + "a8a7a6a5a4a3a2a1" + "0000000003000000" + "0500000000000000"
                        + "00".repeat(16),
                Packets.hex(packet));
        assertEquals("FRAME to=..a7a8 seq=4294967232 ACK length=0 position=5 received=0 limit=0", packet.toString());
    }

    @Test
    void addressOfALaterReleaseMayBeLongerAndDoMore() throws LaneException {
        byte[] bytes = Arrays.copyOf(A.toBytes(), 60);
        bytes[1] |= 0x40;
        assertEquals(A, SrdAddress.parse(bytes));
    }

    @ParameterizedTest
    @CsvSource({"0, 2, version", "7, -1, packet size", "11, 1, queue pair number", "15, -1, queue key"})
    void badAddressIsRefusedByField(int index, byte value, String field) {
        byte[] bytes = A.toBytes();
        bytes[index] = value;
        LaneException e = assertThrows(LaneException.class, () -> SrdAddress.parse(bytes));
        assertEquals(Reason.PROTOCOL, e.reason());
        assertTrue(e.getMessage().contains("bad " + field), e.getMessage());
    }

    @Test
    void fuzzedAddressIsRefusedOrUsable() {
        Random random = new Random(3);
        int refused = 0;
        for (int i = 0; i < 20_000; i++) {
            try {
                SrdAddress address = SrdAddress.parse(mutate(A.toBytes(), 0, random));
                assertTrue(address.packetBytes() > Packet.OVERHEAD_BYTES && address.qpn() >>> 24 == 0);
                assertEquals(address, SrdAddress.parse(address.toBytes()));
            } catch (LaneException e) {
                assertEquals(Reason.PROTOCOL, e.reason());
                refused++;
            }
        }
        assertTrue(refused > 1000 && refused < 19_000, refused + " refused");
    }

    @Test
    void fuzzedPacketPrintsAsOneLineOfAscii() {
        Random random = new Random(4);
        byte[][] seeds = {
            Packets.bytes(packets.control(Packet.CTL_REQ, A, B)), Packets.bytes(packets.frame(1, 2, 3)),
        };
        for (int i = 0; i < 10_000; i++) {
            String text = packets.of(mutate(seeds[i % 2], Packet.HEADER_BYTES, random))
                    .toString();
            assertTrue(text.matches("(FRAME|CTL_REQ|CTL_RESP|MALFORMED) [ -~]+"), text);
        }
    }

    static byte[] mutate(byte[] valid, int minLength, Random random) {
        int length = random.nextInt(4) == 0 ? random.nextInt(minLength, 2 * valid.length) : valid.length;
        byte[] bytes = Arrays.copyOf(valid, length);
        for (int n = random.nextInt(4); n > 0 && length > 0; n--) {
            bytes[random.nextInt(length)] = (byte) (random.nextBoolean() ? random.nextInt() : random.nextInt(4));
        }
        return bytes;
    }
}
