package dev.nettyrdma.frameworks;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
@Tag("full")
class RcFrameworksTest extends Frameworks {
    RcFrameworksTest() {
        super(Lane.RC);
    }
}
