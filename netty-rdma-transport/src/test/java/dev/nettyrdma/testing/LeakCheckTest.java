package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBufAllocator;
import org.junit.jupiter.api.Test;

class LeakCheckTest {
    @Test
    void findsABufferThatWasNeverReleased() throws Exception {
        ByteBufAllocator.DEFAULT.heapBuffer(1).touch("leaked on purpose");

        Await.until("the leak is reported", () -> LeakCheck.collect().toString().contains("leaked on purpose"));
        assertThat(LeakCheck.collect()).isEmpty();
    }
}
