package dev.nettyrdma.testing;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Checks that the Java controls match the C ones. The simulator's behaviour is tested in native/simnic/test. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
@SuppressWarnings("restricted")
class SimNicTest {
    private final Arena arena = Arena.ofAuto();

    @Test
    void everyNameIsKnownToTheSimulator() {
        for (Count count : Count.values()) {
            SimNic.count(count);
        }
        for (Property property : Property.values()) {
            SimNic.device("mlx5_0").set(property, 1);
        }
        SimNic.limitMemlock(4096);
        SimNic.reuseQpns();
        SimNic.reorder(-7, 8, 8);
        SimNic.delaySends(Duration.ofMillis(1));
        SimNic.paceSends(Duration.ofMillis(1));
        SimNic.giveUpAfter(Duration.ofMillis(1));
        SimNic.allowSends(1);
        SimNic.allowAllSends();
        SimNic.holdSends();
        SimNic.holdSends(0, 0xff, 0x80);
        SimNic.device("efa_0").holdSends();
        SimNic.dropHeldSends();
        SimNic.holdCompletions();
        SimNic.holdSendCompletions();
        SimNic.releaseCompletions();
        SimNic.failChain("ibv_post_send", 2, SimNic.ENOMEM);

        assertThrows(IllegalArgumentException.class, () -> SimNic.set("no_such_setting", 1));
        assertThrows(IllegalArgumentException.class, () -> SimNic.calls("ibv_no_such_verb"));
        assertThrows(
                IllegalArgumentException.class, () -> SimNic.device("mlx5_9").portDown());
    }

    @Test
    void failsTheChosenCall() throws Throwable {
        assertNull(SimNic.lastFailedVerb());
        SimNic.failAnyCall(2, SimNic.EACCES);
        assertEquals(0, openFirstDevice());
        assertEquals("ibv_open_device", SimNic.lastFailedVerb());
        assertEquals(1, SimNic.calls("ibv_open_device"));
    }

    @Test
    void showsGidsQpsAndViolations() throws Throwable {
        Map<Count, Long> baseline = SimNic.liveObjects();
        SimNic.removeAllDevices();
        SimNicDevice device = SimNic.addDevice("own_0", SimNic.Kind.ROCE).gid(5, GidType.ROCE_V2, "127.0.0.9");
        long context = openFirstDevice();
        MemorySegment gid = arena.allocate(16);
        verb("ibv_query_gid", context, 1, 5, gid.address());
        assertEquals("00000000000000000000ffff7f000009", HexFormat.of().formatHex(gid.toArray(JAVA_BYTE)));

        long pd = verb("ibv_alloc_pd", context);
        long cq = verb("ibv_create_cq", context, 8, 0, 0, 0);
        MemorySegment init = arena.allocate(64, Long.BYTES); // struct ibv_qp_init_attr
        init.set(JAVA_LONG, 8, cq); // send_cq
        init.set(JAVA_LONG, 16, cq); // recv_cq
        init.set(JAVA_INT, 32, 7); // max_send_wr
        init.set(JAVA_INT, 48, 60); // max_inline_data
        init.set(JAVA_INT, 52, 2); // IBV_QPT_RC
        long first = verb("ibv_create_qp", pd, init.address());
        long second = verb("ibv_create_qp", pd, init.address());
        device.qps().getLast().fail();

        List<SimNicQp> qps = device.qps();
        assertEquals(
                List.of(SimNicQp.State.RESET, SimNicQp.State.ERR),
                qps.stream().map(SimNicQp::state).toList());
        assertEquals(7, qps.getLast().maxSendWr());
        assertEquals(60, qps.getLast().maxInline());
        SimNic.failAllQps();
        assertEquals(
                List.of(SimNicQp.State.ERR, SimNicQp.State.ERR),
                device.qps().stream().map(SimNicQp::state).toList());

        verb("ibv_destroy_cq", cq);
        AssertionError misuse = assertThrows(AssertionError.class, SimNic::assertNoViolations);
        assertTrue(misuse.getMessage().contains("ibv_destroy_cq: still used"), misuse.getMessage());

        verb("ibv_destroy_qp", first);
        verb("ibv_destroy_qp", second);
        verb("ibv_destroy_cq", cq);
        verb("ibv_dealloc_pd", pd);
        verb("ibv_close_device", context);
        assertEquals(baseline, SimNic.liveObjects());
    }

    private static long openFirstDevice() throws Throwable {
        long list = verb("ibv_get_device_list", 0);
        long device =
                MemorySegment.ofAddress(list).reinterpret(ADDRESS.byteSize()).get(JAVA_LONG, 0);
        long context = verb("ibv_open_device", device);
        verb("ibv_free_device_list", list);
        return context;
    }

    /** Calls a verb without the product's bindings. All its arguments and its result travel in integer registers. */
    private static long verb(String name, long... arguments) throws Throwable {
        MemoryLayout[] layouts = new MemoryLayout[arguments.length];
        Arrays.fill(layouts, JAVA_LONG);
        MemorySegment function =
                SymbolLookup.libraryLookup("libibverbs.so.1", Arena.global()).findOrThrow(name);
        return (long) Linker.nativeLinker()
                .downcallHandle(function, FunctionDescriptor.of(JAVA_LONG, layouts))
                .invokeWithArguments(Arrays.stream(arguments).boxed().toList());
    }
}
