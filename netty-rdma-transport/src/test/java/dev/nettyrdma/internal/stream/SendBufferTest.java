package dev.nettyrdma.internal.stream;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stream.SendBuffer.Mode;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SendBufferTest {
    private static final int MIB = 1 << 20;

    @ParameterizedTest
    @EnumSource(names = {"STALLED", "CLOSING"})
    void hundredsThatAreFilledStayNearTheirPoolAndGiveItAllBack(Mode mode) {
        BufferBudget budget = new BufferBudget(16 * MIB);
        List<SendBuffer> buffers = new ArrayList<>();
        for (int i = 0; i < 700; i++) {
            StreamContext context = new StreamContext(() -> {});
            SendBuffer buffer = new SendBuffer(context, new Sender(new Inbound(context, budget)), budget);
            buffer.configure(new Settings());
            for (int count; (count = buffer.reserve(MIB, mode, MIB)) > 0; ) {
                buffer.queue.produce(count);
            }
            buffer.updateClaim();
            buffers.add(buffer);
        }
        long usedBytes = budget.usedBytes();
        buffers.forEach(SendBuffer::release);

        assertThat(usedBytes).isBetween(7L * MIB, 8L * MIB + 700 * 4096);
        assertThat(budget.usedBytes()).isZero();
    }
}
