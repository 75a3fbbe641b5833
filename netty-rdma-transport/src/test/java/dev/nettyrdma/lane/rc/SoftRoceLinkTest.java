package dev.nettyrdma.lane.rc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

@Tag("guest")
class SoftRoceLinkTest extends RcLinkContract {
    @BeforeAll
    static void onlyInTheGuest() {
        assertEquals("1", System.getenv("RXE_GUEST"), "this test runs only in the Soft-RoCE guest");
    }

    @Override
    List<String> devices() {
        return List.of("rxe0", "rxe1");
    }
}
