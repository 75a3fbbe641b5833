package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever happens in the middle of a large message, its promise completes once and its buffer is freed once. */
abstract class RendezvousContract extends PausedMessage {
    RendezvousContract(Fabric fabric) {
        super(fabric);
    }

    @Test
    void resumingDeliversTheRest() throws Exception {
        pauseInMidMessage();
        assertTheRestArrives();
        assertThat(count(Counter.RDMA_BYTES)).isEqualTo(fabric.canRead() ? streamBytes : 0);
        assertStayedOnTheLane();
    }

    @Test
    void aLaneSwitchLosesNothing() throws Exception {
        pauseInMidMessage();
        switchTo(fabric.other());
        assertTheRestArrives();

        switchTo(fabric.lane());
        mark();
        send(next(readable, MESSAGE_BYTES));
        assertThat(count(Counter.RDMA_BYTES)).isEqualTo(fabric.canRead() ? MESSAGE_BYTES : 0);
    }

    @ParameterizedTest(name = "sender={0}")
    @ValueSource(booleans = {true, false})
    void aMoveToAnotherLoopLosesNothing(boolean sender) throws Exception {
        pauseInMidMessage();
        var moving = sender ? client : server;
        Await.result(moving.deregister());
        Await.result((sender ? rig.serverGroup : rig.clientGroup).register(moving));
        assertTheRestArrives();
        awaitLane(fabric.lane());
    }

    @ParameterizedTest(name = "close={0}")
    @ValueSource(booleans = {true, false})
    void endingTheOutputDeliversARestThatFitsTheSendBuffer(boolean close) throws Exception {
        pauseReader();

        Await.result(close ? client.close() : client.shutdownOutput());

        Await.result(written);
        awaitRelease();
        server.config().setAutoRead(true);
        assertThat(Await.result(atServer.ended)).isEqualTo(MESSAGE_BYTES);
    }

    @ParameterizedTest(name = "close={0}")
    @ValueSource(booleans = {true, false})
    void endingTheOutputFailsALargerWriteAndDeliversACleanPrefix(boolean close) throws Exception {
        pauseInMidMessage("sendBuffer=64KiB");
        long arrived = count(Counter.BYTES_RECEIVED);

        Await.result(close ? client.close() : client.shutdownOutput());

        assertThat(Await.failure(written)).isInstanceOf(IOException.class);
        awaitRelease();
        server.config().setAutoRead(true);
        assertThat(Await.result(atServer.ended)).isBetween(arrived, MESSAGE_BYTES - 1L);
    }

    @ParameterizedTest(name = "close={0}")
    @ValueSource(booleans = {true, false})
    void aMessageThatFitsTheWindowSurvivesAnEndRightAfterItsFlush(boolean close) throws Exception {
        connect();
        send(next(readable, 1));
        message = next(readable, MESSAGE_BYTES);

        Await.result(client.eventLoop().submit(() -> {
            written = client.writeAndFlush(message);
            return close ? client.close() : client.shutdownOutput();
        }));

        Await.result(written);
        assertThat(Await.result(atServer.ended)).isEqualTo(streamBytes);
        awaitRelease();
    }

    @Test
    void aResetByTheSenderFailsBothEnds() throws Exception {
        pauseInMidMessage();
        client.config().setOption(ChannelOption.SO_LINGER, 0);

        Await.result(client.close());

        assertThat(Await.failure(written)).isInstanceOf(IOException.class);
        server.config().setAutoRead(true);
        assertThat(Await.failure(atServer.ended)).isInstanceOf(IOException.class);
        awaitRelease();
    }

    @Test
    void aCloseByTheReceiverEndsTheWrite() throws Exception {
        pauseInMidMessage();

        Await.result(server.close());

        // A closing end takes and drops what still comes, so the write may also succeed.
        assertThat(written.await(Await.LIMIT_SECONDS, TimeUnit.SECONDS)).isTrue();
        awaitRelease();
    }

    @Test
    void bothEndsMayCloseWhileTheirOffersCross() throws Exception {
        connect("linger=" + (Await.LIMIT_SECONDS + 10) + "s");
        ByteBuf fromClient = next(readable, MESSAGE_BYTES / 2);
        ByteBuf fromServer = TRAFFIC.buffer(readable, 0, MESSAGE_BYTES / 2);
        CyclicBarrier together = new CyclicBarrier(2);

        for (var end : List.of(client, server)) {
            end.eventLoop().submit(() -> {
                together.await(Await.LIMIT_SECONDS, TimeUnit.SECONDS);
                end.writeAndFlush(end == client ? fromClient : fromServer);
                return end.close();
            });
        }

        Await.result(client.closeFuture());
        Await.result(server.closeFuture());
        Await.until("both are released", () -> fromClient.refCnt() + fromServer.refCnt() == 0);
    }

    @Test
    void aReceiverThatShutDownItsInputLetsTheWriteFinish() throws Exception {
        pauseInMidMessage();

        Await.result(server.shutdownInput());
        server.config().setAutoRead(true);

        Await.result(written);
        awaitRelease();
    }
}
