package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.TwoProcessStreamContract;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

/** Between two processes, from rxe0 to rxe1. */
@Tag("guest")
@ExtendWith(Guest.class)
class SoftRoceStreamTest extends TwoProcessStreamContract {
    @Override
    protected Lane lane() {
        return Lane.RC;
    }
}
