package dev.nettyrdma.internal.lane.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import io.netty.buffer.ByteBuf;
import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What both adapter lanes do with their resources when something fails, and when nothing uses them. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
@ParameterizedClass
@EnumSource(
        value = Lane.class,
        names = {"RC", "SRD"})
class NicResourcesTest {
    private static final int EMFILE = 24;

    private final Lane lane;
    private final String device;
    private final Baseline baseline = Baseline.now();
    /** The callbacks that throw, by owner. */
    private final Map<LinkOwner, Set<String>> throwing = new HashMap<>();

    private final LinkRig rig;

    NicResourcesTest(Lane lane) {
        this.lane = lane;
        device = lane == Lane.RC ? "mlx5_0" : "efa_0";
        rig = newRig();
    }

    @AfterEach
    void nothingIsLeft() throws Exception {
        rig.close();
        assertThat(SimNic.liveObjects()).isEmpty();
        baseline.awaitReturn();
    }

    @Test
    void anOwnerThatThrowsLosesOnlyItsOwnLink() throws Exception {
        LinkRig.Pair broken = rig.connect();
        LinkRig.Pair healthy =
                rig.connect(broken.client().loop(), broken.server().loop());
        rig.idle();
        throwing.put(broken.server(), Set.of("onFrame"));

        // Both frames come in one poll, the broken link's first.
        broken.client().send(10);
        healthy.client().send(10);

        rig.awaitDelivery(healthy.client());
        assertThat(broken.server().failure).hasMessageContainingAll(device, "thrown on purpose");
        rig.transfer(healthy.client(), 1 << 20);
    }

    @Test
    void anExceptionThatEscapesALinkNeverDropsAnotherLinksFrameSilently() throws Exception {
        LinkRig.Pair broken = rig.connect();
        LinkRig.Pair other = rig.connect(broken.client().loop(), broken.server().loop());
        rig.idle();
        throwing.put(broken.server(), Set.of("onFrame", "onFailed"));

        broken.client().send(10);
        other.client().send(10);

        rig.await(() -> other.server().received == 10 || other.server().failure != null);
    }

    @Test
    void aCommitAfterAnotherLinksClaimIsCaught() throws Exception {
        LinkRig.Pair pair = rig.connect();
        Link first = pair.client().link;
        Link second = rig.connect(pair.client().loop(), pair.server().loop()).client().link;
        rig.idle();

        assertThat(first.claim()).isNotZero().isEqualTo(second.claim());

        assertThatThrownBy(() -> first.commit(1))
                .isInstanceOf(AssertionError.class)
                .hasMessageContaining("another link");
    }

    @Test
    void poolsThatCannotBeDeregisteredStayMappedUntilTheyCan() throws Exception {
        LinkRig.Pair pair = rig.connect();
        LinkRig other = newRig();
        other.connect();
        rig.transfer(pair.client(), 10);
        Baseline inUse = Baseline.now();

        SimNic.failEveryCall("ibv_dereg_mr", SimNic.EIO);
        rig.close();
        assertThat(Baseline.now().mappedBytes()).isEqualTo(inUse.mappedBytes());
        assertThat(Baseline.now().pinnedBytes()).isEqualTo(inUse.pinnedBytes());

        SimNic.stopFailing("ibv_dereg_mr");
        other.close();
    }

    @Test
    void theLeakDetectorTracksAReceiveBufferThatIsGivenAway() throws Exception {
        LinkRig.Pair pair = rig.connect();
        pair.server().takesPayloads = true;
        rig.transfer(pair.client(), 10);
        ByteBuf payload = pair.server().taken.getFirst();
        payload.release();

        // A real leak would keep the pool mapped for the rest of this JVM's tests.
        assertThat(payload.getClass().getName()).endsWith("LeakAwareByteBuf");
    }

    @Test
    @Tag("full")
    void aRunningLoopClosesADeviceThatHasNoLinkLeft() throws Exception {
        LinkRig.Pair pair = rig.connect();
        rig.transfer(pair.client(), 1 << 20);
        rig.closeLinks();
        assertThat(SimNic.count(SimNic.Count.LIVE_CONTEXTS))
                .as("kept for the next link")
                .isOne();

        rig.await(() -> SimNic.liveObjects().isEmpty());

        assertThat(Baseline.now().pinnedBytes()).isEqualTo(baseline.pinnedBytes());
        rig.transfer(rig.connect(pair.client().loop(), pair.server().loop()).client(), 1 << 20);
    }

    @ParameterizedTest
    @ValueSource(strings = {"ibv_get_device_list", "ibv_open_device", "ibv_create_comp_channel"})
    void aCallThatLacksADescriptorSaysSoAndIsTriedAgain(String verb) throws Exception {
        SimNic.failEveryCall(verb, EMFILE);
        assertThatExceptionOfType(LaneException.class)
                .isThrownBy(rig::connect)
                .withMessageContainingAll(verb, "ulimit -n")
                .matches(e -> e.reason().retryable());
        assertThat(SimNic.liveObjects()).isEmpty();

        SimNic.stopFailing(verb);
        rig.transfer(rig.connect().client(), 10);
    }

    @Test
    void theDeviceSettingMayNameThePort() throws Exception {
        rig.settings.parse(NicSettings.DEVICE, device + ":1");
        assertThat(rig.connect().client().link.details()).containsEntry("device", device);
        rig.settings.set(NicSettings.PORT, 1);
        rig.connect();

        rig.settings.parse(NicSettings.DEVICE, device + ":2");
        assertThatThrownBy(rig::connect).hasMessageContainingAll(device + ":2", "netty.rdma.port=1", "different ports");
        rig.settings.parse(NicSettings.PORT, "");
        assertThatThrownBy(rig::connect).hasMessageContaining(device + " has no port 2; change netty.rdma.device");
    }

    private LinkRig newRig() {
        LaneProvider provider = RdmaRuntime.get().lanes().get(lane);
        LinkRig made = new LinkRig((site, offer) ->
                provider.prepare(site, offer).thenApply(prepared -> owner -> prepared.open(throwingOnDemand(owner))));
        made.settings.set(NicSettings.DEVICE, device);
        return made;
    }

    private LinkOwner throwingOnDemand(LinkOwner owner) {
        Class<?>[] types = {LinkOwner.class};
        return (LinkOwner) Proxy.newProxyInstance(getClass().getClassLoader(), types, (_, method, arguments) -> {
            if (throwing.getOrDefault(owner, Set.of()).contains(method.getName())) {
                throw new IllegalStateException("thrown on purpose");
            }
            return method.invoke(owner, arguments);
        });
    }
}
