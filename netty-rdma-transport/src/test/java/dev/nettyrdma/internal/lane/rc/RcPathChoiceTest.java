package dev.nettyrdma.internal.lane.rc;

import static dev.nettyrdma.internal.lane.rc.RcLinkContract.assertMentions;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.PortInfo;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Kind;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import java.net.InetAddress;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
class RcPathChoiceTest {
    private final Settings settings = new Settings();
    private SimNicDevice a;
    private SimNicDevice b;

    @BeforeEach
    void twoDevices() {
        SimNic.removeAllDevices();
        a = SimNic.addDevice("a", Kind.ROCE)
                .gid(4, GidType.ROCE_V1, "192.0.2.1")
                .gid(7, GidType.ROCE_V2, "192.0.2.1");
        b = SimNic.addDevice("b", Kind.ROCE).removeGid(0).gid(3, GidType.ROCE_V2, "2001:db8::2");
        b.gid(14, GidType.ROCE_V1, "198.51.100.2").gid(15, GidType.ROCE_V2, "198.51.100.2");
    }

    @AfterEach
    void aScanLeavesNothingOpen() {
        assertEquals(Map.of(), SimNic.liveObjects());
    }

    @Test
    void findsTheSocketsAddressAmongHolesAndMixedTypes() throws LaneException {
        assertEquals("a/7", choose("192.0.2.1"));
        assertEquals("b/15", choose("198.51.100.2"));
        assertEquals("b/3", choose("2001:db8::2"));
    }

    @Test
    void otherwiseTakesTheFastestActivePort() throws LaneException {
        assertEquals("a/7", choose("127.0.0.1"));
        b.set(Property.ACTIVE_SPEED, 64);
        assertEquals("b/15", choose("127.0.0.1"));
        b.portDown();
        assertEquals("a/7", choose("198.51.100.2"));
    }

    @Test
    void amongEqualPortsALoopTakesThatOfItsNumaNode() throws LaneException {
        Inventory scanned = RdmaRuntime.get().devices().scan();
        List<Inventory.DeviceInfo> placed = scanned.devices().stream()
                .map(device -> new Inventory.DeviceInfo(
                        device.name(), true, device.name().equals("a") ? 0 : 1, device.limits(), device.ports()))
                .toList();
        for (int loop = 0; loop < 4; loop++) {
            PathChoice choice = new PathChoice(settings, _ -> null).spreading(loop, loop / 2);
            assertEquals(
                    loop < 2 ? "a:1" : "b:1",
                    choice.rank(new Inventory(true, null, false, placed, Map.of()))
                            .getFirst()
                            .name());
        }
    }

    @Test
    void settingsWin() throws LaneException {
        settings.set(NicSettings.DEVICE, "B").set(NicSettings.GID_INDEX, 14);
        assertEquals("b/14", choose("192.0.2.1"));
    }

    @Test
    void aClientMatchesThePeersKindOfGidAndSubnet() throws LaneException {
        assertEquals("b/15", toward("198.51.100.9", PortInfo.GidType.ROCE_V2));
        assertEquals("b/3", toward("2001:db8::9", PortInfo.GidType.ROCE_V2));
        assertEquals("a/4", toward("192.0.2.9", PortInfo.GidType.ROCE_V1));
        LaneException e = assertThrows(LaneException.class, () -> toward("fe80::9", PortInfo.GidType.INFINIBAND));
        assertMentions(e, "a port 1", "b port 1", "InfiniBand");
    }

    @Test
    void skipsADeviceThatCannotBeOpened() throws LaneException {
        a.set(Property.OPEN_ERRNO, SimNic.EACCES);
        assertEquals("b/15", choose("192.0.2.1"));
        b.portDown();
        LaneException e = LinkRig.refusal(Lane.RC, settings);
        assertMentions(e, "a: ibv_open_device", "/dev/infiniband", "b port 1 is down");
        assertTrue(e.reason().retryable());
    }

    @Test
    void saysWhyThereIsNoDevice() {
        SimNic.removeAllDevices();
        assertMentions(LinkRig.refusal(Lane.RC, settings), "no RDMA device");
        SimNic.addDevice("efa", Kind.EFA);
        LaneException e = LinkRig.refusal(Lane.RC, settings);
        assertMentions(e, "EFA", "srd");
        assertEquals(Reason.NO_DEVICE, e.reason());
        assertFalse(e.reason().retryable());
        SimNic.failEveryCall("ibv_get_device_list", SimNic.ENOSYS);
        assertMentions(LinkRig.refusal(Lane.RC, settings), "kernel has no RDMA support");
    }

    private String choose(String address) throws LaneException {
        PathChoice choice = new PathChoice(settings, device -> null).from(InetAddress.ofLiteral(address));
        return name(choice.rank(RdmaRuntime.get().devices().scan()).getFirst());
    }

    private String toward(String peer, PortInfo.GidType type) throws LaneException {
        PathChoice choice = new PathChoice(settings, device -> null).to(Gid.of(InetAddress.ofLiteral(peer)), type);
        return name(choice.rank(RdmaRuntime.get().devices().scan()).getFirst());
    }

    private static String name(Path path) {
        return path.device().name() + "/" + path.gid().index();
    }
}
