package dev.nettyrdma.direct;

import org.junit.jupiter.api.Nested;

/** Zero copy and one-sided transfers on one fabric. */
abstract class Contracts {
    final Fabric on;

    Contracts(Fabric fabric) {
        on = fabric;
    }

    @Nested
    class ZeroCopy extends ZeroCopyContract {
        ZeroCopy() {
            super(on);
        }
    }

    @Nested
    class Rendezvous extends RendezvousContract {
        Rendezvous() {
            super(on);
        }
    }

    @Nested
    class OneSided extends OneSidedContract {
        OneSided() {
            super(on);
        }
    }
}
