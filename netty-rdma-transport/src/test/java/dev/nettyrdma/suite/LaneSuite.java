package dev.nettyrdma.suite;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBufAllocator;
import io.netty.testsuite.transport.TestsuitePermutation;
import io.netty.testsuite.transport.TestsuitePermutation.BootstrapComboFactory;
import io.netty.testsuite.transport.TestsuitePermutation.BootstrapFactory;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;

/** What the nested subclasses of Netty's tests take their channels from. A concrete subclass names the lane. */
abstract class LaneSuite {
    private final RdmaByteBufAllocator registered = new RdmaByteBufAllocator();
    private SuiteRig rig;
    private boolean connects = true;

    abstract Lane lane();

    /** Allows nothing but the lane. */
    List<String> settings(boolean server) {
        return lane() == Lane.PLAIN ? List.of("peers=none", "plainGrace=5ms") : List.of("lanes=" + lane().label());
    }

    /** Whether the TLS echo runs in all its 192 permutations. */
    boolean isExhaustive() {
        return false;
    }

    final void expectNoConnection() {
        connects = false;
    }

    final SuiteRig rig() {
        if (rig == null) {
            rig = new SuiteRig(lane(), settings(true), settings(false));
        }
        return rig;
    }

    final List<BootstrapComboFactory<ServerBootstrap, Bootstrap>> pairs() {
        return List.of(rig());
    }

    final List<BootstrapFactory<Bootstrap>> clients() {
        return List.of(rig()::newClientInstance);
    }

    final List<BootstrapFactory<ServerBootstrap>> servers() {
        return List.of(rig()::newServerInstance);
    }

    /** For slow tests: Netty's two allocators take turns by lane. */
    final List<ByteBufAllocator> fewAllocators() {
        List<ByteBufAllocator> all = TestsuitePermutation.allocator();
        return List.of(all.get(lane().ordinal() % all.size()));
    }

    /** For bulk tests: an adapter's lanes also send from registered memory, without a copy. */
    final List<ByteBufAllocator> bulkAllocators() {
        List<ByteBufAllocator> all = new ArrayList<>(fewAllocators());
        if (lane() == Lane.RC || lane() == Lane.SRD) {
            all.add(registered);
        }
        return all;
    }

    @AfterEach
    final void guard() throws Exception {
        registered.close();
        if (connects) {
            SuiteRig used = rig();
            rig = null;
            used.close();
        }
    }
}
