package dev.nettyrdma.internal.lane.srd;

import org.junit.jupiter.api.Tag;

/** The same on a device that has no completion events. */
@Tag("full")
class SrdTimedPollingStreamTest extends SrdStreamTest {
    @Override
    boolean hasCompletionEvents() {
        return false;
    }
}
