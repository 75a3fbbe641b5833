package dev.nettyrdma.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import java.net.SocketAddress;

/** Checks that the tests of this package share. */
final class Ends {
    static final int MIB = 1 << 20;
    /** No wait for the other end runs out, however slow the machine is. */
    static final String PATIENT = "auto.wait=" + Await.LIMIT_SECONDS + "s";

    private Ends() {}

    static void awaitLane(RdmaSocketChannel channel, Lane lane) throws Exception {
        try {
            Await.until("the lane is " + lane, () -> channel.lane() == lane);
        } catch (AssertionError e) {
            throw new AssertionError("on " + channel.lane() + ", not " + lane + ": " + channel.laneRefusals(), e);
        }
    }

    static void awaitRefusal(RdmaSocketChannel channel, String text) throws Exception {
        try {
            Await.until(
                    "it says why",
                    () -> String.valueOf(channel.laneRefusals().get(Lane.SHM)).contains(text));
        } catch (AssertionError e) {
            throw new AssertionError("on " + channel.lane() + " with " + channel.laneRefusals(), e);
        }
    }

    /** A connection whose far end echoes. */
    static final class Echoed {
        final Checker checker = new Checker(new Traffic(5));
        RdmaSocketChannel channel;
        private long sent;

        Echoed dial(Rig rig, SocketAddress server) throws Exception {
            channel = rig.connect(server, checker);
            return echo(1000);
        }

        Echoed echo(int bytes) throws Exception {
            channel.writeAndFlush(new Traffic(5).buffer(channel.alloc(), sent, bytes));
            sent += bytes;
            checker.awaitBytes(sent);
            return this;
        }

        Echoed reaches(Lane lane) throws Exception {
            awaitLane(channel, lane);
            return echo(MIB);
        }

        Echoed staysOn(Lane lane, String because) throws Exception {
            awaitRefusal(channel, because);
            echo(MIB);
            assertThat(channel.lane()).isEqualTo(lane);
            return this;
        }
    }

    static Echoed echoed(Rig rig, SocketAddress server) throws Exception {
        return new Echoed().dial(rig, server);
    }
}
