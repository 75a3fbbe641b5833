package dev.nettyrdma.network;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Guest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("guest")
@Tag("full")
@ExtendWith(Guest.class)
class SoftRoceUpgradeTest extends UpgradeContract {
    SoftRoceUpgradeTest() {
        super(Lane.RC);
    }
}
