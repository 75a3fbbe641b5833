package dev.nettyrdma.internal.lane.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Rig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.Traffic;
import dev.nettyrdma.testing.Vendor;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.EventLoopGroup;
import java.lang.foreign.MemorySegment;
import java.net.SocketAddress;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Each vendor's simulated adapter under whole channels. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class VendorTest {
    private static final int MIB = 1 << 20;
    private static final int STOPPED_PEERS = 14;

    private final Traffic traffic = new Traffic(16);

    @BeforeEach
    void removeTheUsualDevices() {
        SimNic.removeAllDevices();
    }

    @AfterEach
    void nothingIsLeft() {
        assertThat(SimNic.liveObjects()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource
    void itCarriesStreamsAndNoLoopWaitsForItsFirmware(Vendor vendor) throws Exception {
        vendor.add("nic0");
        try (Rig rig = new Rig("lanes=" + vendor.lane(), "zeroCopyThreshold=1g")) {
            forbidSlowCalls(rig, true);
            try {
                for (int largestBytes : new int[] {16, 3000, MIB}) {
                    Checker checker = new Checker(traffic);
                    Pair pair = rig.pair(checker, new Echo());
                    long bytes = Math.min(2000L * largestBytes, 8 * MIB);
                    Await.result(traffic.write(pair.client(), bytes, largestBytes));
                    checker.awaitBytes(bytes);
                    assertThat(pair.client().lane()).isEqualTo(vendor.lane());
                    assertThat(checker.switches).isEmpty();
                    Await.result(pair.client().close());
                }
            } finally {
                forbidSlowCalls(rig, false);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MLX5", "EFA_NEW"})
    @Tag("full")
    void noLoopWaitsForTheMemoryOfARendezvous(Vendor vendor) throws Exception {
        vendor.add("nic0");
        try (Rig rig = new Rig("lanes=" + vendor.lane());
                RdmaByteBufAllocator allocator = RdmaByteBufAllocator.remotelyReadable()) {
            forbidSlowCalls(rig, true);
            try {
                RailCounts counts = new RailCounts();
                Checker checker = new Checker(traffic);
                rig.pair(new Echo(), checker).client().writeAndFlush(traffic.buffer(allocator, 0, MIB));
                checker.awaitBytes(MIB);
                assertThat(counts.of(vendor.lane(), Counter.RDMA_BYTES)).isEqualTo(MIB);
                long calls = SimNic.calls("ibv_dereg_mr");
                Await.until("the idle memory is unpinned", () -> SimNic.calls("ibv_dereg_mr") > calls);
            } finally {
                forbidSlowCalls(rig, false);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MLX5", "EFA_NEW"})
    void stoppedPeersOnManyAdaptersHoldUpNoOther(Vendor vendor) throws Exception {
        vendor.add("nic0");
        for (int i = 1; i <= STOPPED_PEERS; i++) {
            vendor.add("nic" + i);
        }
        String lanes = "lanes=" + vendor.lane();
        Deque<AutoCloseable> peers = new ArrayDeque<>();
        try (Rig rig = new Rig(lanes, "device=nic0")) {
            try {
                for (int i = 1; i <= STOPPED_PEERS; i++) {
                    EventLoopGroup group = Rig.group(List.of(lanes, "device=nic" + i));
                    peers.push(() -> Await.result(group.shutdownGracefully(0, 0, TimeUnit.SECONDS)));
                    SocketAddress address = new ServerBootstrap()
                            .channel(RdmaServerSocketChannel.class)
                            .group(group)
                            .childHandler(new Echo())
                            .bind("127.0.0.1", 0)
                            .sync()
                            .channel()
                            .localAddress();
                    RdmaSocketChannel stuck = rig.connect(address, new Checker(traffic));
                    assertThat(stuck.lane()).isEqualTo(vendor.lane());
                    peers.push(new Pause(group));
                    stuck.writeAndFlush(traffic.buffer(stuck.alloc(), 0, 2 * MIB));
                }
                Checker checker = new Checker(traffic);
                Pair healthy = rig.pair(checker, new Echo());
                Await.result(traffic.write(healthy.client(), 4 * MIB, 3000));
                checker.awaitBytes(4 * MIB);
                assertThat(healthy.client().lane()).isEqualTo(vendor.lane());
            } finally {
                for (AutoCloseable peer : peers) {
                    peer.close();
                }
            }
        }
    }

    @Test
    void anIwarpDeviceIsRefusedWithTheRemedy() throws Exception {
        Vendor.INTEL_E810.add("nic0");
        DeviceInfo roce = RdmaRuntime.get().devices().scan().devices().getFirst();
        Inventory iwarp = new Inventory(
                true,
                null,
                false,
                List.of(new DeviceInfo(roce.name(), false, roce.numaNode(), roce.limits(), roce.ports())),
                Map.of());
        assertThatThrownBy(() -> RdmaRuntime.get().nicLane(Lane.RC).choose(iwarp, new Settings()))
                .hasMessageContainingAll("nic0", "iWARP", "enable_roce");
    }

    @ParameterizedTest
    @EnumSource(names = {"INTEL_E810", "EFA_NEW"})
    @Tag("full")
    void aLoopWithoutConnectionsGivesEverythingBack(Vendor vendor) throws Exception {
        vendor.add("nic0");
        try (Rig rig = new Rig("lanes=" + vendor.lane())) {
            forbidSlowCalls(rig, true);
            Await.result(rig.pair(new Echo(), new Echo()).client().close());
            Await.until("the device is closed", () -> SimNic.liveObjects().isEmpty());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MLX5", "EFA_NEW"})
    void runningOutOfQueuePairsIsNamed(Vendor vendor) throws Exception {
        vendor.add("nic0").set(Property.MAX_QP, 1);
        try (Rig rig = new Rig("lanes=" + vendor.lane() + ",tcp")) {
            assertThat(rig.pair(new Echo(), new Echo()).client().laneRefusals().get(vendor.lane()))
                    .contains("nic0 is out of queue pairs");
        }
    }

    @Test
    void mlx5GetsThreadDomainsRelaxedOrderingAndSeveralVectors() throws Exception {
        Vendor.MLX5.add("nic0");
        try (Rig rig = new Rig("lanes=rc")) {
            rig.pair(new Echo(), new Echo());
            assertThat(SimNic.count(Count.THREAD_DOMAIN_QPS)).isEqualTo(2);
            assertThat(SimNic.count(Count.CQS_OFF_VECTOR_ZERO)).isEqualTo(1);
            assertThat(SimNic.count(Count.RELAXED_REGISTRATIONS)).isPositive();
        }
    }

    @ParameterizedTest
    @CsvSource({"EFA_OLD, true", "EFA_NEW, false"})
    void efasOfDifferentGenerationsDoNotReadFromEachOther(Vendor other, boolean reads) throws Exception {
        Vendor.EFA_OLD.add("nic0");
        other.add("nic1");
        try (Rig rig = new Rig(List.of("lanes=srd", "device=nic0"), List.of("lanes=srd", "device=nic1"));
                RdmaArena arena = new RdmaArena()) {
            Pair pair = rig.pair(new Echo(), new Echo());
            MemorySegment source = arena.allocate(MIB).fill((byte) 7);
            MemorySegment copy = arena.allocate(MIB);
            ExposedRegion region = pair.server().expose(source, RegionAccess.READ);
            Await.result(pair.client().readRemote(region.token(), 0, copy));
            assertThat(copy.mismatch(source)).isEqualTo(-1);
            assertThat(SimNic.count(Count.RDMA_READS) > 0).isEqualTo(reads);
            Await.result(region.revoke());
        }
    }

    private static void forbidSlowCalls(Rig rig, boolean on) throws InterruptedException {
        Await.result(rig.serverGroup.submit(() -> SimNic.forbidSlowCalls(on)));
        Await.result(rig.clientGroup.submit(() -> SimNic.forbidSlowCalls(on)));
    }
}
