package dev.nettyrdma.faults;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Guest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("guest-full")
@ExtendWith(Guest.class)
class SoftRoceDescriptorTest extends AdapterDescriptorContract {
    SoftRoceDescriptorTest() {
        super(Lane.RC);
    }
}
