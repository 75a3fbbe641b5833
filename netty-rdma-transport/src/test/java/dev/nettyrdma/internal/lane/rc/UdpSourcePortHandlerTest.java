package dev.nettyrdma.internal.lane.rc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.rc.UdpSourcePortHandler.Driver;
import dev.nettyrdma.internal.lane.rc.UdpSourcePortHandler.Setup;
import dev.nettyrdma.internal.lane.rc.UdpSourcePortHandler.Signal;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Warnings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class UdpSourcePortHandlerTest {
    private static final Driver NOT_MLX5 = port -> false;
    private static final Driver REFUSES = port -> {
        throw new IOException("refused");
    };

    private final List<String> warnings = new ArrayList<>();
    private final List<EmbeddedChannel> channels = new ArrayList<>();
    private final UdpPorts ports = new UdpPorts(new Warnings(warnings::add));
    private final Counters counters = new Counters(Lane.RC, "dev0");

    @Test
    void countsUpAndReusesAPortAfterClose() {
        assertEquals(List.of(50000, 50001, 50002), connect(3, 50000));
        channels.get(1).close();
        assertEquals(List.of(50001, 50003), connect(2, 50000));
        assertEquals(5, counters.get(Counter.UDP_PORTS_ASSIGNED));
        assertEquals(List.of(), warnings);
    }

    @Test
    void wrapsToTheBaseWithOneWarning() {
        assertEquals(List.of(65534, 65535, 65534, 65535, 65534), connect(5, 65534));
        assertEquals(1, warnings.size());
        channels.get(1).close();
        channels.get(3).close();
        channels.get(0).close();
        assertEquals(65535, connect(65534, NOT_MLX5).port);
    }

    @Test
    void theFlowLabelGivesThePortByTheKernelsRule() {
        for (int port : new int[] {0xc000, 0xc001, 0xd000, 0xffff}) {
            Setup setup = connect(port, NOT_MLX5);
            int label = setup.flowLabel;
            assertNotEquals(0, label);
            assertEquals(port, 0xc000 | ((label & 0x3fff) ^ (label >> 14)));
            assertEquals("flow label", setup.setBy);
        }
    }

    @Test
    void callsTheDriverOnlyAtRtsThenLeaves() {
        List<Integer> asked = new ArrayList<>();
        EmbeddedChannel channel = new EmbeddedChannel(new UdpSourcePortHandler(ports, 50000, counters, asked::add));
        Setup setup = new Setup();
        channel.pipeline().fireUserEventTriggered(setup);
        assertEquals(List.of(), asked);
        setup.callDriver.run();
        channel.pipeline().fireUserEventTriggered(Signal.READY_TO_SEND);
        assertEquals(List.of(50000), asked);
        assertEquals("mlx5dv", setup.setBy);
        assertNull(channel.pipeline().get(UdpSourcePortHandler.class));
    }

    @Test
    void closingBeforeRtsFreesThePort() {
        EmbeddedChannel channel = new EmbeddedChannel(new UdpSourcePortHandler(ports, 50000, counters, NOT_MLX5));
        channel.pipeline().fireUserEventTriggered(new Setup());
        channel.close();
        assertEquals(List.of(50000), connect(1, 50000));
    }

    @Test
    void aRefusalWarnsOnceAndLeavesTheFlowLabel() {
        connect(50000, REFUSES);
        Setup setup = connect(50000, REFUSES);
        assertEquals("flow label", setup.setBy);
        assertEquals(50001, setup.port);
        assertEquals(List.of("dev0: refused; the UDP source port is left to the flow label"), warnings);
    }

    @Test
    void aLowBaseWarnsAndTriesMlx5Only() {
        Setup set = connect(1000, port -> true);
        assertEquals(List.of(1000, 0, "mlx5dv"), List.of(set.port, set.flowLabel, set.setBy));
        Setup unset = connect(1000, NOT_MLX5);
        assertEquals(List.of(0, 0, "driver"), List.of(unset.port, unset.flowLabel, unset.setBy));
        assertEquals(1, counters.get(Counter.UDP_PORTS_FAILED));
        assertEquals(1, warnings.size());
    }

    @Test
    void otherValuesAreRefusedByName() {
        for (String value : List.of("-1", "65536", "high")) {
            var e = assertThrows(
                    IllegalArgumentException.class, () -> new Settings().parse(NicSettings.UDP_SPORT_BASE, value));
            assertTrue(e.getMessage().contains("netty.rdma.udpSportBase"), e.getMessage());
        }
    }

    private List<Integer> connect(int count, int base) {
        return IntStream.range(0, count)
                .mapToObj(i -> connect(base, NOT_MLX5).port)
                .toList();
    }

    private Setup connect(int base, Driver driver) {
        EmbeddedChannel channel = new EmbeddedChannel(new UdpSourcePortHandler(ports, base, counters, driver));
        channels.add(channel);
        Setup setup = new Setup();
        channel.pipeline().fireUserEventTriggered(setup);
        setup.callDriver.run();
        channel.pipeline().fireUserEventTriggered(Signal.READY_TO_SEND);
        return setup;
    }
}
