package dev.nettyrdma.faults;

import dev.nettyrdma.Lane;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(names = {"SHM", "TCP"})
class StoppedPeerTest extends StoppedPeerContract {
    StoppedPeerTest(Lane lane) {
        super(lane);
    }
}
