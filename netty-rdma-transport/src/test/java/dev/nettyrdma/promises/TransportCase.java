package dev.nettyrdma.promises;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;

/** A test that runs on each transport that its subclass names. */
abstract class TransportCase {
    @Parameter
    Transport transport;

    Loops loops;

    @BeforeEach
    final void startLoops() {
        loops = new Loops(transport);
    }

    /** Not {@code AutoClose}, which would come after the simulated NIC has been reset. */
    @AfterEach
    final void endLoops() {
        loops.close();
    }

    final void restartWith(String... settings) {
        loops.close();
        loops = new Loops(transport, settings);
    }
}
