package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import org.junit.jupiter.api.Test;

class MappingBudgetTest {
    @Test
    void anInterruptedThreadGetsAMappingAndStaysInterrupted() {
        Thread.currentThread().interrupt();
        Throwable failure = catchThrowable(() -> new MappingBudget().acquire(0));

        assertThat(Thread.interrupted()).isTrue();
        assertThat(failure).isNull();
    }
}
