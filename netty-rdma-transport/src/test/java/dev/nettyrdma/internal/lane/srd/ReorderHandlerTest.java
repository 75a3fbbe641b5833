package dev.nettyrdma.internal.lane.srd;

import static dev.nettyrdma.internal.lane.srd.ReorderHandler.WINDOW_PACKETS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ReorderHandlerTest {
    private final Counters counters = new Counters(Lane.SRD, "efa_7");
    private final UnpooledByteBufAllocator allocator = new UnpooledByteBufAllocator(true);
    private final Packets packets = new Packets();
    private final List<Integer> delivered = new ArrayList<>();
    private final EmbeddedChannel channel =
            new EmbeddedChannel(new ReorderHandler(counters), new ChannelInboundHandlerAdapter() {
                @Override
                public void channelRead(ChannelHandlerContext ctx, Object packet) {
                    delivered.add((int) Frame.position(((Packet) packet).body()));
                }
            });

    @BeforeEach
    void useOwnAllocator() {
        channel.config().setAllocator(allocator);
    }

    @AfterEach
    void closeFreesEverything() {
        channel.finish();
        assertEquals(0, heldBytes());
    }

    @Test
    void packetsInOrderAreNotCopied() {
        receive(0, 1, 2);
        assertEquals(List.of(0, 1, 2), delivered);
        assertEquals(0, counters.get(Counter.REORDERED_PACKETS));
    }

    @Test
    void earlyPacketsWaitForTheGap() {
        receive(2, 1, 4);
        assertEquals(List.of(), delivered);
        receive(0);
        assertEquals(List.of(0, 1, 2), delivered);
        assertEquals(3, counters.get(Counter.REORDERED_PACKETS));
        assertEquals(Packet.OVERHEAD_BYTES, heldBytes());
    }

    @Test
    void repeatsAreDropped() {
        receive(0, 0, 2, 2, 1, 2);
        assertEquals(List.of(0, 1, 2), delivered);
        assertEquals(3, counters.get(Counter.STRAY_PACKETS));
    }

    @Test
    void restoresOrderOfWholeWindowsAcrossTheWrap() {
        assertTrue(Packet.FIRST_SEQUENCE < 0 && Packet.FIRST_SEQUENCE + WINDOW_PACKETS > 0);
        List<Integer> all = IntStream.range(0, 20 * WINDOW_PACKETS).boxed().toList();
        List<Integer> shuffled = new ArrayList<>(all);
        Random random = new Random(5);
        for (int i = 0; i < all.size(); i += WINDOW_PACKETS) {
            Collections.shuffle(shuffled.subList(i, i + WINDOW_PACKETS), random);
        }
        shuffled.forEach(this::receive);
        assertEquals(all, delivered);
        assertEquals(0, heldBytes());
    }

    @Test
    void holdsNoMoreThanTheWindow() {
        IntStream.range(1, WINDOW_PACKETS).forEach(this::receive);
        for (int ahead : new int[] {WINDOW_PACKETS, Integer.MAX_VALUE}) {
            LaneException e = assertThrows(LaneException.class, () -> receive(ahead));
            assertEquals(LaneException.Reason.PROTOCOL, e.reason());
        }
        assertEquals((WINDOW_PACKETS - 1) * Packet.OVERHEAD_BYTES, heldBytes());
        assertEquals(List.of(), delivered);
    }

    private void receive(int... numbers) {
        for (int number : numbers) {
            channel.writeInbound(packets.frame(1, Packet.FIRST_SEQUENCE + number, number));
        }
    }

    private long heldBytes() {
        return allocator.metric().usedDirectMemory();
    }
}
