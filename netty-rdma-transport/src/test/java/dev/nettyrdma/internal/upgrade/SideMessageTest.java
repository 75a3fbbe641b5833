package dev.nettyrdma.internal.upgrade;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Scale;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;

class SideMessageTest {
    private static final SideMessage MESSAGE = new SideMessage(
            SideMessage.Type.PROPOSE,
            new InetSocketAddress(InetAddress.ofLiteral("10.0.0.1"), 0x1234),
            InetAddress.ofLiteral("fd00::2"),
            new UUID(1, 2),
            new UUID(3, 4),
            5);

    @Test
    void theFormatIsFixed() {
        assertThat(HexFormat.of().formatHex(MESSAGE.encode(), 0, SideMessage.BYTES - Integer.BYTES))
                .isEqualTo("8d4e52444d410103" + "00000000000000000000ffff0a000001" + "3412"
                        + "fd000000000000000000000000000002" + "0100000000000000" + "0200000000000000"
                        + "0300000000000000" + "0400000000000000" + "0500000000000000");
        assertThat(SideMessage.decode(MESSAGE.encode())).isEqualTo(MESSAGE);
    }

    /** Half the inputs get a right checksum, so that the fields behind it are reached. */
    @Test
    void anyBytesAreRefusedOrMeanExactlyThemselves() {
        SplittableRandom random = new SplittableRandom(1);
        int taken = 0;
        for (int i = 0; i < Scale.of(100_000, 1_000_000); i++) {
            byte[] bytes =
                    Arrays.copyOf(MESSAGE.encode(), random.nextInt(8) == 0 ? random.nextInt(200) : SideMessage.BYTES);
            for (int flips = random.nextInt(20); flips > 0 && bytes.length > 0; flips--) {
                bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
            }
            if (bytes.length == SideMessage.BYTES && random.nextBoolean()) {
                CRC32C sum = new CRC32C();
                sum.update(bytes, 0, bytes.length - Integer.BYTES);
                ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).putInt(bytes.length - Integer.BYTES, (int)
                        sum.getValue());
            }
            SideMessage message = SideMessage.decode(bytes);
            if (message != null) {
                taken++;
                assertThat(message.encode()).isEqualTo(bytes);
            }
        }
        assertThat(taken).isPositive();
    }

    @Test
    void anySynIsReadWithinItsBounds() {
        SplittableRandom random = new SplittableRandom(2);
        byte[] syn = new byte[512];
        for (int i = 0; i < 100_000; i++) {
            random.nextBytes(syn);
            syn[0] = (byte) (random.nextBoolean() ? 0x60 : 0x40 + random.nextInt(16));
            assertThat(SynTimestamp.parse(ByteBuffer.wrap(syn))).isBetween(SynTimestamp.NONE, 0xffff_ffffL);
        }
    }
}
