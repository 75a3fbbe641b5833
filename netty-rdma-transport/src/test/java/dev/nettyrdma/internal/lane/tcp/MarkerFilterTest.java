package dev.nettyrdma.internal.lane.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class MarkerFilterTest {
    /** Payload of two byte values is full of false starts. */
    @Test
    void howeverTheBytesAreCutThePayloadComesOutWholeAndWithoutTheMarker() throws Exception {
        for (int seed = 0; seed < 20_000; seed++) {
            SplittableRandom random = new SplittableRandom(seed);
            byte[] marker = {1, 1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
            int length = random.nextInt(100);
            boolean marked = random.nextBoolean();
            byte[] stream = new byte[length + (marked ? marker.length : 0)];
            for (int i = 0; i < stream.length; i++) {
                stream[i] = i < length ? (byte) random.nextInt(2) : marker[i - length];
            }
            ByteArrayOutputStream payload = new ByteArrayOutputStream();
            MarkerFilter filter = new MarkerFilter(
                    bytes -> payload.write(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining()));
            if (random.nextBoolean()) {
                filter.expect(MarkerFilter.AT_END, marker, marker.length);
            } else {
                filter.expect(length, marker, marker.length);
                random.ints(3, 0, 120).forEach(offset -> filter.expect(offset, marker, marker.length));
            }
            for (int at = 0; at < stream.length; ) {
                int count = Math.min(Math.min(1 + random.nextInt(30), filter.wantedBytes()), stream.length - at);
                filter.accept(Arrays.copyOfRange(stream, at, at + count));
                at += count;
            }
            filter.end();
            assertThat(filter.found()).as("seed %d", seed).isEqualTo(marked ? marker : null);
            assertThat(payload.toByteArray()).as("seed %d", seed).isEqualTo(Arrays.copyOf(stream, length));
        }
    }
}
