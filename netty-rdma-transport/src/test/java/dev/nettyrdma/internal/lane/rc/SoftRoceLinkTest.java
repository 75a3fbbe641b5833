package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.testing.Guest;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("guest")
@ExtendWith(Guest.class)
@Tag("full")
class SoftRoceLinkTest extends RcLinkContract {
    @Override
    List<String> devices() {
        return List.of("rxe0", "rxe1");
    }
}
