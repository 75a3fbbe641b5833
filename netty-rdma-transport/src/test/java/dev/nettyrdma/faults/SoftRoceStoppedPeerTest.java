package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

@Tag("guest-full")
class SoftRoceStoppedPeerTest extends StoppedPeerContract {
    SoftRoceStoppedPeerTest() {
        super(Lane.RC);
    }

    @BeforeAll
    static void requireTheGuest() {
        assertThat(Await.IN_GUEST).as("inside the guest").isTrue();
    }
}
