package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelFuture;
import java.util.Arrays;
import java.util.stream.Stream;

/** A large message, pulled where the device can, whose reader has paused in the middle of it. */
abstract class PausedMessage extends Ends {
    static final int MESSAGE_BYTES = MIB;
    static final int WINDOW_BYTES = 128 * KIB;

    final RdmaByteBufAllocator readable = own(RdmaByteBufAllocator.remotelyReadable(4 * MIB));
    ByteBuf message;
    ChannelFuture written;

    PausedMessage(Fabric fabric) {
        super(fabric);
    }

    /** The send buffer is too small for the rest, which on a lane that copies it would take after 50 ms. */
    final void pauseInMidMessage(String... settings) throws Exception {
        pauseReader(
                Stream.concat(Stream.of("sendBuffer=64k"), Stream.of(settings)).toArray(String[]::new));
        assertThat(written.isDone()).isFalse();
    }

    final void pauseReader(String... settings) throws Exception {
        atServer.pausingAt(1);
        String[] all = Arrays.copyOf(settings, settings.length + 1);
        all[settings.length] = "window=" + WINDOW_BYTES;

        connect(all);
        message = next(readable, MESSAGE_BYTES);
        written = client.writeAndFlush(message);
        atServer.awaitBytes(1);
        Await.until("the window is full", () -> count(Counter.BYTES_RECEIVED) >= WINDOW_BYTES);
        idle();

        assertThat(count(Counter.BYTES_RECEIVED)).isLessThanOrEqualTo(atServer.bytes() + WINDOW_BYTES);
        assertThat(count(Counter.RDMA_BYTES) > 0).isEqualTo(fabric.canRead());
    }

    /** Resumes, and expects the rest, and a further message after it. */
    final void assertTheRestArrives() throws Exception {
        server.config().setAutoRead(true);
        send(next(readable, MESSAGE_BYTES / 2));
        assertThat(written.isSuccess()).isTrue();
        awaitRelease();
    }

    final void awaitRelease() throws Exception {
        Await.until("the message is released", () -> message.refCnt() == 0);
    }
}
