package dev.nettyrdma.internal.lane.rc;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.PortInfo.GidType;
import dev.nettyrdma.testing.LinkRig;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.Test;

class RcAddressTest {
    private static final RcAddress ADDRESS =
            new RcAddress(GidType.ROCE_V2, 5, 16, 0x1234, 0xabcdef, 32768, 7, true, 0x0a0b0c0d, Gid.of(LinkRig.FIRST));
    private static final byte[] GOLDEN = HexFormat.of()
            .parseHex("020510" + "00001234" + "00abcdef" + "00008000" + "0007" + "01" + "0a0b0c0d"
                    + "00000000000000000000ffffc0000201");

    @Test
    void goldenBytes() throws LaneException {
        assertArrayEquals(GOLDEN, ADDRESS.toBytes());
        assertEquals(ADDRESS, RcAddress.parse(GOLDEN));
        assertEquals(ADDRESS, RcAddress.parse(Arrays.copyOf(GOLDEN, GOLDEN.length + 9)));
    }

    @Test
    void everyTruncationIsRefused() {
        for (int length = 0; length < GOLDEN.length; length++) {
            byte[] cut = Arrays.copyOf(GOLDEN, length);
            assertEquals(
                    Reason.PROTOCOL,
                    assertThrows(LaneException.class, () -> RcAddress.parse(cut))
                            .reason());
        }
    }

    @Test
    void damagedBytesAreRefusedOrInRange() {
        Random random = new Random(3);
        int refused = 0;
        for (int i = 0; i < 5000; i++) {
            byte[] bytes = GOLDEN.clone();
            bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
            try {
                RcAddress parsed = RcAddress.parse(bytes);
                assertTrue(parsed.slotBytes() >= 64 && parsed.mtuCode() <= 5 && parsed.queuePair() >>> 24 == 0);
            } catch (LaneException e) {
                assertEquals(Reason.PROTOCOL, e.reason());
                refused++;
            }
        }
        assertTrue(refused > 0);
    }
}
