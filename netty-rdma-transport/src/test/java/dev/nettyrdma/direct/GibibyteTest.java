package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.stats.Counter;
import dev.nettyrdma.testing.Memlock;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicExtension;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
@ParameterizedClass
@EnumSource(names = {"RC", "SRD"})
class GibibyteTest extends Ends {
    private static final long GIB = 1L << 30;

    GibibyteTest(Lane lane) {
        super(new Fabric(lane, true, true));
    }

    @ParameterizedTest(name = "rendezvous={0}")
    @ValueSource(booleans = {false, true})
    void fromTheAllocatorIsHardlyCopiedAndRegistersNothingAfterWarmUp(boolean pulled) throws Exception {
        Memlock.assumeAmple();
        connect("zeroCopyReceive=true");
        var allocator =
                own(pulled ? RdmaByteBufAllocator.remotelyReadable(4 * MIB) : new RdmaByteBufAllocator(4 * MIB));
        Bulk bulk = new Bulk(client, server, allocator);
        // Pools grow on demand, so this takes them to their bounds: a receiver that falls behind, and keeps all.
        Runnable resume = stall(server);
        client.eventLoop().schedule(resume, 100, TimeUnit.MILLISECONDS);
        bulk.sendAndKeep(32L * MIB, 8);
        mark();
        long registrations = SimNic.count(Count.REGISTRATIONS);

        bulk.send(GIB, 3);

        settle();
        assertThat(count(Counter.BYTES_RECEIVED)).isEqualTo(GIB);
        assertThat(count(Counter.RDMA_BYTES)).isEqualTo(pulled ? GIB : 0);
        assertThat(count(Counter.COPIED_BYTES_SENT) + count(Counter.COPIED_BYTES_RECEIVED))
                .isLessThan(GIB / 100);
        assertThat(SimNic.count(Count.REGISTRATIONS)).isEqualTo(registrations);
        assertStayedOnTheLane();
    }
}
