package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a stream must do on every lane. The far end runs in this process, unless a subclass says otherwise. */
public abstract class StreamContract {
    protected static final int MIB = 1 << 20;

    protected abstract Lane lane();

    /** Returns settings, as {@code name=value}, that both ends need for the lane. */
    protected List<String> settings() {
        return List.of();
    }

    protected Peer startPeer(List<String> settings) throws IOException {
        return Peer.inThisProcess(settings);
    }

    /** Allows only the lane under test, unless {@code more} says otherwise. */
    protected final List<String> allSettings(String... more) {
        List<String> all = new ArrayList<>(List.of("lanes=" + lane().label()));
        all.addAll(settings());
        all.addAll(List.of(more));
        return all;
    }

    protected final Rig rig(List<String> settings) {
        Rig rig = new Rig(settings, settings);
        rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true);
        return rig;
    }

    @Test
    void writesOfEverySizeAndKindArriveIntactBothWaysAtOnce() throws Exception {
        int largestBytes = Scale.of(4, 64) * MIB;
        exchange(11, largestBytes + 8L * MIB, largestBytes, false);
    }

    @Test
    void aReaderMayKeepEveryBufferUntilTheEnd() throws Exception {
        exchange(12, 12L * MIB, MIB, true);
    }

    /** Sends seeded traffic both ways at once, and checks that all of it came, on the lane. */
    protected final void exchange(long seed, long totalBytes, int largestBytes, boolean keep) throws Exception {
        long before = RdmaRuntime.get().stats().total(lane(), Counter.BYTES_RECEIVED);
        try (Rig rig = rig(allSettings());
                Peer peer = startPeer(allSettings())) {
            Checker checker = new Checker(new Traffic(seed + 1));
            InetSocketAddress address =
                    peer.listen("exchange " + seed + " " + totalBytes + " " + largestBytes + (keep ? " keep" : ""));
            RdmaSocketChannel channel = rig.connect(address, keep ? checker.keepingEverything() : checker);
            assertThat(channel.lane()).isEqualTo(lane());

            Await.result(new Traffic(seed).write(channel, totalBytes, largestBytes));
            Await.result(channel.shutdownOutput());

            assertThat(Await.result(checker.ended)).isEqualTo(totalBytes);
            assertThat(peer.report()).isEqualTo(lane() + " " + totalBytes);
            assertThat(checker.switches).isEmpty();
        }
        assertThat(RdmaRuntime.get().stats().total(lane(), Counter.BYTES_RECEIVED) - before)
                .isIn(totalBytes, 2 * totalBytes);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aStreamThatStartsBeforeTheSwitchArrivesIntact(boolean tcpAllowed) throws Exception {
        List<String> settings = allSettings("lanes=" + lane().label() + (tcpAllowed ? ",tcp" : ""));
        long totalBytes = 8L * MIB;
        long onTcp = RdmaRuntime.get().stats().total(Lane.TCP, Counter.BYTES_SENT);
        BufferBudget budget = RdmaRuntime.get().bufferBudget();
        long buffered = budget.usedBytes();
        try (Rig rig = rig(settings);
                Peer peer = startPeer(settings)) {
            Checker checker = new Checker(new Traffic(14));
            RdmaSocketChannel channel =
                    rig.connect(peer.listen("exchange 13 " + totalBytes + " " + MIB + " late"), checker);
            ChannelFuture written = new Traffic(13).write(channel, totalBytes, MIB);
            Await.until("the send buffer fills", () -> budget.usedBytes() - buffered >= 2 * MIB);
            long sentOnTcp = RdmaRuntime.get().stats().total(Lane.TCP, Counter.BYTES_SENT) - onTcp;
            assertThat(sentOnTcp > 0).isEqualTo(tcpAllowed || lane() == Lane.TCP);
            assertThat(channel.lane()).isEqualTo(Lane.TCP);
            assertThat(written.isDone()).isFalse();

            peer.tell("accept");
            Await.until("the lane is in use", () -> channel.lane() == lane());
            Await.result(written);
            Await.result(channel.shutdownOutput());

            assertThat(Await.result(checker.ended)).isEqualTo(totalBytes);
            assertThat(peer.report()).isEqualTo(lane() + " " + totalBytes);
            assertThat(checker.switches.stream().map(LaneSwitchEvent::to))
                    .containsExactlyElementsOf(lane() == Lane.TCP ? List.of() : List.of(lane()));
        }
    }

    @Test
    void aPausedReaderStopsItsWriterWithinWindowAndSendBufferAndNobodyElse() throws Exception {
        int window = 256 * 1024;
        int chunk = 16 * 1024;
        // As in Linux, twice the size that is set, and 128 KiB for the peer's receive buffer.
        int ahead = window + 256 * 1024;
        List<String> settings = allSettings("window=" + window, "sendBuffer=64KiB");
        try (Rig rig = rig(settings);
                Peer peer = startPeer(settings)) {
            RdmaSocketChannel writer = rig.connect(peer.listen("exchange 15 0 0 paused"), new Checker(new Traffic(16)));
            List<ChannelFuture> writes = new ArrayList<>();
            for (int offset = 0; offset < 2 * ahead; offset += chunk) {
                writes.add(writer.writeAndFlush(new Traffic(15).buffer(writer.alloc(), offset, chunk)));
            }
            Await.result(writes.get(ahead / chunk - 1));

            Checker echoed = new Checker(new Traffic(17));
            RdmaSocketChannel other = rig.connect(peer.listen("echo"), echoed);
            Await.result(new Traffic(17).write(other, 2 * MIB, MIB));
            echoed.awaitBytes(2 * MIB);
            assertThat(List.of(writer.lane(), other.lane())).containsOnly(lane());
            assertThat(writes.get(ahead / chunk).isDone()).isFalse();
            assertThat(writer.isWritable()).isFalse();

            peer.tell("resume");
            Await.result(writes.getLast());
            Await.until("it is writable again", writer::isWritable);
            Await.result(writer.shutdownOutput());
            assertThat(peer.report()).isEqualTo(lane() + " " + 2 * ahead);
        }
    }

    @Test
    void aCloseDoesNotWaitForAPausedReaderAndLosesNothing() throws Exception {
        try (Rig rig = rig(allSettings());
                Peer peer = startPeer(allSettings())) {
            RdmaSocketChannel writer = rig.connect(peer.listen("exchange 18 0 0 paused"), new Checker(new Traffic(19)));

            ChannelFuture written = writer.writeAndFlush(new Traffic(18).buffer(writer.alloc(), 0, 2 * MIB));
            Await.result(writer.close());
            Await.result(written);

            peer.tell("resume");
            assertThat(peer.report()).isEqualTo(lane() + " " + 2 * MIB);
        }
    }
}
