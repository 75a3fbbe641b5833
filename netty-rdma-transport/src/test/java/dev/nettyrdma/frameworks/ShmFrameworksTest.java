package dev.nettyrdma.frameworks;

import dev.nettyrdma.Lane;

class ShmFrameworksTest extends Frameworks {
    ShmFrameworksTest() {
        super(Lane.SHM);
    }
}
