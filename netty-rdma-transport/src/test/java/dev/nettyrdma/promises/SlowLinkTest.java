package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;

import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Endings on the transports whose payload is on the socket, with much of it still in the sender's kernel. */
@Tag("full")
@ParameterizedClass
@EnumSource(names = {"EPOLL", "PLAIN", "TCP"})
class SlowLinkTest extends TransportCase {
    private final Sink far = new Sink();

    @Test
    void aCloseOutlastsTheLingerTimeWhileBytesCross() throws Exception {
        restartWith(DeliveryContract.SHORT_LINGER);
        Channel channel = loops.connect(Bottleneck.LINK.listen(loops, far), new Sink());

        channel.writeAndFlush(direct(random(2 * MIB))).addListener(ChannelFutureListener.CLOSE);

        far.awaitCleanEnd(random(2 * MIB));
    }

    @ParameterizedTest
    @EnumSource(names = {"SYSTEM_EXIT", "EXIT_ON_THE_LOOP", "SIGTERM"})
    void bytesWhoseWriteSucceededSurviveAnOrderlyExit(ExitTest.Exit exit) throws Exception {
        ExitTest.writeAndExit(transport, Bottleneck.LINK.listen(loops, far), MIB, exit);

        far.awaitCleanEnd(random(MIB));
    }

    @Test
    void aHaltNeverLooksLikeACleanEndWithBytesMissing() throws Exception {
        ExitTest.writeAndExit(transport, Bottleneck.LINK.listen(loops, far), MIB, ExitTest.Exit.HALT);

        far.awaitAllOrAnError(random(MIB));
    }
}
