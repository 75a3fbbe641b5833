package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelProgressiveFuture;
import io.netty.channel.ChannelProgressiveFutureListener;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.socket.ChannelOutputShutdownException;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A small write may skip Netty's outbound buffer, and no program may be able to tell. On PLAIN none does skip it. */
abstract class SmallWriteContract extends LaneCase {
    private static final Traffic TRAFFIC = new Traffic(6);

    SmallWriteContract(Lane lane) {
        super(lane);
    }

    private static <T> T onLoop(Channel channel, Callable<T> action) throws InterruptedException {
        return Await.result(channel.eventLoop().submit(action));
    }

    private static void send(Channel channel, String text, Runnable onDone) {
        channel.writeAndFlush(bytes(text), channel.newPromise().addListener(_ -> onDone.run()));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 20 * KIB})
    void aListenerRunsToItsEndBeforeTheListenersOfItsOwnWrites(int size) throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        String second = "B".repeat(size);

        client.eventLoop()
                .execute(() -> send(client, "A", () -> {
                    send(client, second, () -> send(client, "D", client::close));
                    send(client, "C", () -> {});
                }));

        Await.result(server.inactive);
        assertThat(server.text()).isEqualTo("A" + second + "CD");
    }

    @Test
    void aWriteThatSucceededArrivesWithoutMoreHelpFromItsLoop() throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        CompletableFuture<Void> arrived = new CompletableFuture<>();

        client.eventLoop().execute(() -> {
            client.writeAndFlush(bytes("a"));
            send(client, "b", arrived::join);
        });

        try {
            server.awaitText("ab");
        } finally {
            arrived.complete(null);
        }
    }

    @Test
    void aWriteFromInsideAWritabilityChangeIsNotLost() throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        client.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelWritabilityChanged(ChannelHandlerContext ctx) {
                ctx.pipeline().remove(this);
                client.config().setWriteBufferWaterMark(WriteBufferWaterMark.DEFAULT);
                client.flush().write(bytes("X"));
            }
        });

        Await.result(onLoop(client, () -> {
            client.write(bytes("A"));
            client.config().setWriteBufferWaterMark(new WriteBufferWaterMark(2, 4));
            return client.writeAndFlush(bytes("B")).addListener(ChannelFutureListener.CLOSE);
        }));

        Await.result(server.inactive);
        assertThat(server.text()).isIn("ABX", "AXB");
    }

    @Test
    void bytesAndPromisesKeepTheirOrderAmongLargeAndUnflushedWrites() throws Exception {
        Checker server = new Checker(TRAFFIC);
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        Random random = new Random(1);
        List<Integer> succeeded = new ArrayList<>();
        int[] writes = {0};
        long[] offset = {0};

        for (int turn = 0; turn < 60; turn++) {
            Await.result(onLoop(client, () -> {
                for (int left = random.nextInt(300); left > 0; left--) {
                    int size = random.nextInt(100) == 0 ? random.nextInt(40 * KIB) : random.nextInt(1100);
                    ByteBuf message = TRAFFIC.buffer(client.alloc(), offset[0], size);
                    if (random.nextInt(40) == 0) {
                        int number = writes[0]++;
                        client.write(message).addListener(write -> succeeded.add(write.isSuccess() ? number : -1));
                    } else {
                        client.write(message, client.voidPromise());
                    }
                    offset[0] += size;
                    if (random.nextInt(50) != 0) {
                        client.flush();
                    }
                }
                return client.writeAndFlush(bytes(""));
            }));
        }

        server.awaitBytes(offset[0]);
        assertThat(onLoop(client, () -> List.copyOf(succeeded)))
                .isEqualTo(IntStream.range(0, writes[0]).boxed().toList());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void coalescedWritesArriveAfterAnEndingInTheSameTurn(boolean close) throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();

        Await.result(onLoop(client, () -> {
            "abc"
                    .chars()
                    .forEach(letter -> client.writeAndFlush(bytes(Character.toString(letter)), client.voidPromise()));
            return close ? client.close() : client.shutdownOutput();
        }));

        Await.result(server.inactive);
        assertThat(server.text()).isEqualTo("abc");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anEndingFailsAndReleasesAnUnflushedWrite(boolean close) throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        ByteBuf message = bytes("never flushed");

        ChannelFuture write = onLoop(client, () -> {
            ChannelFuture unflushed = client.write(message);
            var _ = close ? client.close() : client.shutdownOutput();
            return unflushed;
        });

        assertThat(Await.failure(write))
                .isInstanceOf(close ? ClosedChannelException.class : ChannelOutputShutdownException.class);
        assertThat(message.refCnt()).isZero();
        Await.result(server.inactive);
        assertThat(server.text()).isEmpty();
    }

    @Test
    void aCancelledWriteIsReleasedAndNotSent() throws Exception {
        Recorder server = new Recorder();
        RdmaSocketChannel client = pair(new Recorder(), server).client();
        ByteBuf cancelled = bytes("cancelled");

        Await.result(onLoop(client, () -> {
            assertThat(client.write(cancelled).cancel(false)).isTrue();
            return client.flush().writeAndFlush(bytes("sent"));
        }));

        server.awaitText("sent");
        assertThat(cancelled.refCnt()).isZero();
    }

    @Test
    void anUnflushedWriteCountsAgainstTheWaterMarks() throws Exception {
        Recorder recorder = new Recorder();
        RdmaSocketChannel client = pair(recorder, new Recorder()).client();

        onLoop(client, () -> {
            long room = client.bytesBeforeUnwritable();
            client.write(bytes("12345"));
            assertThat(client.bytesBeforeUnwritable()).isLessThanOrEqualTo(room - 5);
            assertThat(client.flush().bytesBeforeUnwritable()).isEqualTo(room);

            client.config().setWriteBufferWaterMark(new WriteBufferWaterMark(2, 4));
            client.write(bytes("12345"));
            assertThat(recorder.writability).containsExactly(false);
            return client.flush();
        });

        Await.until("it is writable again", () -> recorder.writability.equals(List.of(false, true)));
    }

    @Test
    void aProgressivePromiseHearsOfItsProgress() throws Exception {
        RdmaSocketChannel client = pair(new Recorder(), new Recorder()).client();
        List<Long> progress = new CopyOnWriteArrayList<>();

        Await.result(client.writeAndFlush(
                bytes("12345"), client.newProgressivePromise().addListener(new ChannelProgressiveFutureListener() {
                    @Override
                    public void operationProgressed(ChannelProgressiveFuture future, long done, long total) {
                        progress.add(done);
                    }

                    @Override
                    public void operationComplete(ChannelProgressiveFuture future) {}
                })));

        assertThat(progress).containsExactly(5L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPeerThatTakesNothingMakesTheWriterUnwritable(boolean itsLoopIsStuck) throws Exception {
        rig.server.childOption(ChannelOption.AUTO_READ, false).option(ChannelOption.SO_RCVBUF, MIB);
        rig.client.option(ChannelOption.SO_SNDBUF, 64 * KIB);
        Checker server = new Checker(TRAFFIC);
        Rig.Pair pair = pair(new Recorder(), server);
        RdmaSocketChannel client = pair.client();
        Pause pause = itsLoopIsStuck ? new Pause(pair.server().eventLoop()) : null;

        long written = onLoop(client, () -> {
            long offset = 0;
            for (; client.isWritable() && offset < 16 * MIB; offset += 500) {
                client.writeAndFlush(TRAFFIC.buffer(client.alloc(), offset, 500), client.voidPromise());
            }
            return offset;
        });

        // The kernel doubles SO_RCVBUF. The lanes have a send buffer of 256 KiB, and then comes the high water mark.
        assertThat(written).isLessThan(lane == Lane.PLAIN ? 2 * MIB + 256 * KIB : MIB + (256 + 64) * KIB);
        if (pause != null) {
            pause.close();
        }
        pair.server().config().setAutoRead(true);
        server.awaitBytes(written);
    }

    @Test
    void aSecondWriteFailsIfAResetCameDuringALongStayInUserCode() throws Exception {
        Rig.Pair pair = pair(new Recorder(), new Recorder());
        RdmaSocketChannel client = pair.client();

        ChannelFuture second = onLoop(client, () -> {
            client.writeAndFlush(bytes("first"));
            pair.server().config().setSoLinger(0);
            Await.result(pair.server().close());
            Thread.sleep(50);
            return client.writeAndFlush(bytes("second"));
        });

        assertThat(Await.failure(second)).isInstanceOf(IOException.class);
    }
}
