package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class RingTest {
    private static final int BYTES = 65536;
    private final Ring ring = Ring.writtenBy(true, 0, BYTES);

    @Test
    void hasTheLayoutOfWireVersionOne() {
        assertThat(ring).isEqualTo(new Ring(65536, BYTES, 0, 128));
        assertThat(Ring.writtenBy(false, 0, BYTES)).isEqualTo(new Ring(65536 + BYTES, BYTES, 256, 384));
        assertThat(ring.word(96, 3L * BYTES + 128)).isEqualTo(0x0000_0003_0000_0060L);
    }

    @Test
    void aRecordLeftFromAnEarlierLapIsNoFrame() {
        long word = ring.word(32, 128);

        assertThat(ring.isFrame(word, 128)).isTrue();
        assertThat(ring.isFrame(word, BYTES + 128)).isFalse();
    }

    @Test
    void paddingCanSkipOnlyTheLastLine() {
        assertThat(ring.isPadding(Ring.PADDING, BYTES - 64)).isTrue();
        assertThat(ring.isPadding(Ring.PADDING, 0)).isFalse();
        assertThat(ring.isFrame(Ring.PADDING, 0)).isFalse();
    }
}
