package dev.nettyrdma.internal.lane.srd;

/** The same on a device that has no completion events. */
class SrdTimedPollingStreamTest extends SrdStreamTest {
    @Override
    boolean hasCompletionEvents() {
        return false;
    }
}
