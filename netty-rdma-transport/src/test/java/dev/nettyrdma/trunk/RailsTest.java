package dev.nettyrdma.trunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicQp;
import dev.nettyrdma.testing.Vendor;
import io.netty.channel.ChannelFuture;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class RailsTest {
    @Nested
    class SimulatedRc extends RailsContract {
        SimulatedRc() {
            super(Vendor.MLX5);
        }

        @Test
        void eachQueuePairHasItsOwnSourcePort() throws Exception {
            connect("railThreshold=0", "queuePairs=3", "udpSportBase=50000");
            echoUntil("all are built", () -> counted(Counter.ACTIVE_RAILS) == 12);
            assertThat(SimNic.qps())
                    .extracting(SimNicQp::udpSport)
                    .containsExactlyInAnyOrderElementsOf(
                            IntStream.range(50000, 50012).boxed().toList());
        }

        @Test
        void aDarkPathIsLeftForAnotherSourcePortAndNotTakenAgain() throws Exception {
            connect("device=nic0", "lanes=rc", "lateAfter=5ms", "udpSportBase=50000");
            Set<Integer> dark = new HashSet<>();
            for (int move = 1; move <= 3; move++) {
                echo(64);
                int port = Integer.parseInt(client.laneDetails().get("udpSourcePort"));
                assertThat(dark.add(port)).as("port %d is new", port).isTrue();
                SimNic.set("dark_udp_sport", port);
                echo(MIB);
                Await.until("the old queue pairs are gone", () -> SimNic.qps().size() == 2);
                assertThat(counted(Counter.RAILS_MOVED)).isEqualTo(2L * move);
            }
            assertStayed();
        }

        @Test
        void aReplacementIsNotLateAfterAShorterWaitThanItsProofTook() throws Exception {
            connect("device=nic0", "lateAfter=5ms", "udpSportBase=50000");
            echo(64);
            SimNic.holdSends(Integer.BYTES, 0xff, Frame.PING);
            SimNic.set("dark_udp_sport", Integer.parseInt(client.laneDetails().get("udpSourcePort")));
            echo(64);
            Await.until("the replacement is open", () -> SimNic.qps().size() == 4);
            Thread.sleep(1000);
            SimNic.releaseSends();
            Await.until("the old queue pairs are gone", () -> SimNic.qps().size() == 2);

            RailCounts since = new RailCounts();
            first.holdSends();
            client.eventLoop().schedule(() -> SimNic.releaseSends(), 100, TimeUnit.MILLISECONDS);
            echo(64);
            assertThat(since.of(lane, Counter.RAILS_FOUND_LATE)).isZero();
            assertThat(since.of(lane, Counter.RAIL_BYTES_RECEIVED)).isEqualTo(2 * 64);
        }

        @Test
        void aReadOnTheOnlyRailEndsWhenThatGoesDark() throws Exception {
            connect("device=nic0", "lateAfter=5ms");
            try (RdmaArena arena = new RdmaArena()) {
                MemorySegment region = arena.allocate(4096);
                MemorySegment local = arena.allocate(4096);
                RegionToken remote = expose(region);
                Await.result(client.readRemote(remote, 0, local));
                region.fill((byte) 1);
                first.blackHole(true);
                Await.result(client.readRemote(remote, 0, local));
                assertThat(local.mismatch(region)).isEqualTo(-1);
                rig.endLoops();
            }
        }

        @Test
        void aWriteGoesOnWhenOneOfTwoDarkRailsIsBack() throws Exception {
            connectWithRails("lanes=rc", "lateAfter=1ms");
            try (RdmaArena arena = new RdmaArena()) {
                MemorySegment local = arena.allocate(MIB);
                RegionToken remote = expose(arena.allocate(MIB));
                Await.result(client.writeRemote(remote, 0, local));
                first.blackHole(true);
                second.blackHole(true);
                ChannelFuture write = client.writeRemote(remote, 0, local);
                Thread.sleep(500);
                second.blackHole(false);
                Await.result(write);
                first.blackHole(false);
                rig.endLoops();
            }
        }

        @Test
        void writesSpreadOverARailThatTheServerWasStillProvingWhenItGaveItsKeys() throws Exception {
            connect();
            try (RdmaArena arena = new RdmaArena()) {
                MemorySegment local = arena.allocate(MIB);
                RegionToken remote = expose(arena.allocate(MIB));
                SimNic.holdSends(Integer.BYTES, 0xff, Frame.PONG);
                ChannelFuture[] write = {client.writeRemote(remote, 0, local)};
                Await.until("the client has a second rail", () -> {
                    write[0] = write[0].isDone() ? client.writeRemote(remote, 0, local) : write[0];
                    return counted(Counter.ACTIVE_RAILS) == 3;
                });
                client.writeRemote(remote, 0, local);
                Thread.sleep(100);
                SimNic.releaseSends();
                Await.result(client.fence());
                RailCounts since = new RailCounts();
                Await.result(client.writeRemote(remote, 0, local));
                assertEachDid(since, "a write");
                rig.endLoops();
            }
        }

        @Test
        @Tag("full")
        void aRailThatStaysSlowDoesNotKeepAnotherFromMoving() throws Exception {
            first.set(Property.LINE_RATE, 100);
            second.set(Property.LINE_RATE, 5);
            SimNicDevice third = Vendor.MLX5.add("nic2").gid(1, GidType.ROCE_V2, "2001:db8:0:3::1");
            third.set(Property.LINE_RATE, 100);
            RailCounts counts = new RailCounts();
            rig = new Rig("lanes=rc", "railThreshold=0", "retryBackoff=5ms");
            Checker received = new Checker(TRAFFIC);
            client = rig.pair(echoed, received).client();
            sendUntilMoved("nic1", counts, received);

            third.set(Property.LINE_RATE, 12);
            sendUntilMoved("nic2", counts, received);

            assertThat(counts.of(lane, "nic0", Counter.RAILS_MOVED)).isZero();
        }

        /** One way only, or the server would judge the rails too. */
        private void sendUntilMoved(String device, RailCounts counts, Checker received) throws Exception {
            Await.until("the rail on " + device + " has moved", () -> {
                long offset = received.bytes();
                client.writeAndFlush(TRAFFIC.buffer(client.alloc(), offset, 2 * MIB));
                received.awaitBytes(offset + 2 * MIB);
                return counts.of(lane, device, Counter.RAILS_MOVED) > 0;
            });
        }

        @Test
        void aPathThatIsLateAgainAndAgainMoves() throws Exception {
            connect("device=nic0", "lateAfter=2ms", "udpSportBase=50000");
            String port = client.laneDetails().get("udpSourcePort");
            Await.until("it has moved", () -> {
                // Each time it is back as soon as the socket has carried one message.
                first.holdSends();
                echo(64);
                SimNic.releaseSends();
                Await.until("no rail is late", () -> counted(Counter.LATE_RAILS) == 0);
                return !client.laneDetails().get("udpSourcePort").equals(port);
            });
            echo(MIB);
            assertStayed();
        }
    }

    @Nested
    class SimulatedRcWithoutSharedReceives extends RailsContract {
        SimulatedRcWithoutSharedReceives() {
            super(Vendor.INTEL_E810);
        }
    }

    @Nested
    class SimulatedSrd extends RailsContract {
        SimulatedSrd() {
            super(Vendor.EFA_NEW);
        }
    }
}
