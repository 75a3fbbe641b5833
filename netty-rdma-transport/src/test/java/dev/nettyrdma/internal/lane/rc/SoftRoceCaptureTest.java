package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.lane.rc.RoceCapture.Packet;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** What tcpdump sees on the guest's cable. */
@Tag("guest")
@ExtendWith(Guest.class)
@Tag("full")
class SoftRoceCaptureTest {
    @Test
    void theStreamCrossesTheCableInRoceSends(@TempDir Path directory) throws Exception {
        int bytes = 500_000;
        Traffic traffic = new Traffic(1);
        try (RoceCapture capture = new RoceCapture(directory);
                Rig rig = new Rig("lanes=rc,tcp");
                Peer peer = Peer.inAReusedProcess(List.of("lanes=rc,tcp"))) {
            Checker checker = new Checker(traffic);
            RdmaSocketChannel channel = rig.connect(peer.listen("echo"), checker);
            Await.result(traffic.write(channel, bytes, 100_000));
            checker.awaitBytes(bytes);

            Await.until(
                    "the capture has it all", () -> stream(capture.packets()).readableBytes() == bytes);
            traffic.check(stream(capture.packets()), 0);
        }
    }

    @Test
    void eightTrunksLeaveFromTheBaseAndTheSevenPortsAfterIt(@TempDir Path directory) throws Exception {
        int base = 0xc000;
        Map<Integer, Set<Integer>> reportedByPeerQueuePair = new HashMap<>();
        try (RoceCapture capture = new RoceCapture(directory);
                Rig rig =
                        new Rig(List.of("lanes=rc"), List.of("lanes=rc", "udpSportBase=0xC000", "shareLinks=false"))) {
            for (int i = 0; i < 8; i++) {
                Checker checker = new Checker(new Traffic(i));
                RdmaSocketChannel channel = rig.pair(checker, new Echo()).client();
                channel.writeAndFlush(new Traffic(i).buffer(channel.alloc(), 0, 10_000));
                checker.awaitBytes(10_000);
                Map<String, String> details = channel.laneDetails();
                assertThat(details).containsEntry("udpSourcePortSetBy", "flow label");
                reportedByPeerQueuePair.put(
                        Integer.valueOf(details.get("peerQueuePair")),
                        Set.of(Integer.valueOf(details.get("udpSourcePort"))));
            }
            Await.until(
                    "the capture has them all",
                    () -> portsByQueuePair(capture.packets()).size() >= 8);

            assertThat(portsByQueuePair(capture.packets())).isEqualTo(reportedByPeerQueuePair);
            assertThat(capture.packets().stream().map(Packet::sourcePort).distinct())
                    .containsExactlyElementsOf(
                            IntStream.range(base, base + 8).boxed().toList());
        }
    }

    private static Map<Integer, Set<Integer>> portsByQueuePair(List<Packet> packets) {
        return packets.stream()
                .collect(Collectors.groupingBy(
                        Packet::queuePair, Collectors.mapping(Packet::sourcePort, Collectors.toSet())));
    }

    /** Joins the payloads of one queue pair's SENDs, less resent packets, and strips the frames' headers. */
    private static ByteBuf stream(List<Packet> packets) {
        ByteBuf frames = Unpooled.wrappedBuffer(new byte[1 << 20]).clear();
        Set<Integer> seen = new HashSet<>();
        packets.stream()
                .filter(packet -> packet.isSend() && seen.add(packet.psn()))
                .forEach(packet -> frames.writeBytes(packet.payload()));
        ByteBuf stream = Unpooled.wrappedBuffer(new byte[1 << 20]).clear();
        while (frames.isReadable(Frame.HEADER_BYTES)) {
            int length = frames.getIntLE(frames.readerIndex());
            int type = frames.getByte(frames.readerIndex() + Integer.BYTES);
            ByteBuf payload = frames.skipBytes(Frame.HEADER_BYTES).readSlice(Math.min(length, frames.readableBytes()));
            if (type == Frame.DATA) {
                stream.writeBytes(payload);
            }
        }
        return stream;
    }
}
