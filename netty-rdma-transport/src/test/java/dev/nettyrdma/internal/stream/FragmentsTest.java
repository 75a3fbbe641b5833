package dev.nettyrdma.internal.stream;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FragmentsTest {
    @Test
    void piecesInAnyOrderAndOverlapComeOutOnceAndInOrder() {
        Counters counters = new Counters(Lane.RC, "none");
        try (Arena arena = Arena.ofConfined()) {
            for (int seed = 0; seed < 500; seed++) {
                Random random = new Random(seed);
                byte[] whole = new byte[1 + random.nextInt(5000)];
                random.nextBytes(whole);
                long source = arena.allocateFrom(ValueLayout.JAVA_BYTE, whole).address();
                Fragments fragments = new Fragments();
                List<ByteBuf> buffers = new ArrayList<>();
                BitSet held = new BitSet();
                byte[] out = new byte[whole.length];
                for (int position = 0; position < whole.length; ) {
                    int start = random.nextInt(position, whole.length);
                    start = random.nextInt(8) == 0 ? position : start;
                    int length = 1 + random.nextInt(Math.min(300, whole.length - start));
                    boolean lacks = held.get(start, start + length).isEmpty();
                    assertThat(fragments.lacks(start, length)).isEqualTo(lacks);
                    if (lacks && random.nextBoolean()) {
                        buffers.add(Unpooled.wrappedBuffer(whole, start, length));
                        fragments.add(start, source + start, buffers.getLast(), counters);
                    } else {
                        fragments.add(Frame.DATA, start, source + start, length, counters);
                    }
                    held.set(start, start + length);
                    while (fragments.skipTo(position)) {
                        int count = fragments.firstBytes();
                        ByteBuf buffer = random.nextBoolean() ? fragments.pollBuffer() : null;
                        if (buffer != null) {
                            buffer.readBytes(out, position, count).release();
                        } else {
                            Mem.copy(fragments.firstAddress(), out, position, count);
                        }
                        position += count;
                    }
                    held.clear(0, position);
                    assertThat(held.get(position)).isFalse();
                    assertThat(fragments.bytes()).isEqualTo(held.cardinality());
                }
                assertThat(out).isEqualTo(whole);
                assertThat(fragments.runs()).isZero();
                buffers.add(Unpooled.wrappedBuffer(whole));
                fragments.add(whole.length + 1, source, buffers.getLast(), counters);
                fragments.clear();
                assertThat(buffers).allMatch(buffer -> buffer.refCnt() == 0);
            }
        }
    }
}
