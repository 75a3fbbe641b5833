package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;

/** A lane, and what its device can do. */
record Fabric(Lane lane, boolean canRead, boolean canWrite) {
    boolean hasAdapter() {
        return lane == Lane.RC || lane == Lane.SRD;
    }

    /** Where the stream goes when it leaves the lane under test. */
    Lane other() {
        return lane == Lane.TCP ? Lane.SHM : Lane.TCP;
    }
}
