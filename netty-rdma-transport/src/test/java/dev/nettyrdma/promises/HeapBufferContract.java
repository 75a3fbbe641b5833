package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.util.IllegalReferenceCountException;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A heap buffer belongs to its writer again when {@code write} returns on the event loop. */
abstract class HeapBufferContract extends TransportCase {
    private final Sink far = new Sink();

    /** With registered memory in the process, an adapter's lane looks for ways to avoid the copy. */
    private final RdmaArena registered = new RdmaArena();

    @BeforeEach
    void registerMemory() {
        registered.allocate(1);
    }

    @AfterEach
    void freeMemory() {
        registered.close();
    }

    enum Kind {
        ARRAY,
        POOLED,
        SLICE,
        COMPOSITE,
        /** A composite with any heap part counts as a heap buffer. */
        PARTLY_DIRECT;

        /** Returns a buffer with this many readable bytes. */
        ByteBuf allocate(int size) {
            int half = size / 2;
            return switch (this) {
                case ARRAY -> Unpooled.wrappedBuffer(new byte[size]);
                case POOLED -> PooledByteBufAllocator.DEFAULT.heapBuffer(size).writerIndex(size);
                case SLICE -> ARRAY.allocate(size + 10).slice(3, size);
                case COMPOSITE -> Unpooled.wrappedBuffer(ARRAY.allocate(half), POOLED.allocate(size - half));
                case PARTLY_DIRECT -> Unpooled.wrappedBuffer(direct(new byte[half]), ARRAY.allocate(size - half));
            };
        }
    }

    @ParameterizedTest
    @EnumSource
    void itMayBeRefilledBeforeTheFlush(Kind kind) throws Exception {
        Channel channel = loops.connectTo(far);
        ByteArrayOutputStream sent = new ByteArrayOutputStream();

        for (int size : new int[] {4, 3000, 300_000}) {
            loops.onClientLoop(() -> {
                writeRefilling(kind.allocate(size), sent, channel::write);
                writeRefilling(kind.allocate(size), sent, buffer -> channel.write(buffer, channel.voidPromise()));
                channel.flush();
            });
        }

        far.awaitBytes(sent.toByteArray());
    }

    @ParameterizedTest
    @EnumSource
    void itMayBeRefilledWhileItWaitsBehindOtherWrites(Kind kind) throws Exception {
        loops.server.childOption(ChannelOption.AUTO_READ, false);
        Channel channel = loops.connectTo(far);
        ByteArrayOutputStream sent = new ByteArrayOutputStream();

        loops.onClientLoop(() -> {
            writeRefilling(kind.allocate(3 * MIB), sent, channel::writeAndFlush);
            writeRefilling(kind.allocate(10), sent, channel::writeAndFlush);
            assertThat(channel.isWritable()).as("writable").isFalse();
        });
        far.channel().config().setAutoRead(true);

        far.awaitBytes(sent.toByteArray());
    }

    @ParameterizedTest
    @EnumSource
    void itMayBeRetainedForSeveralChannels(Kind kind) throws Exception {
        Sink second = new Sink();
        List<Channel> channels = List.of(loops.connectTo(far), loops.connectTo(second));
        byte[] content = random(7 * MIB);
        ByteBuf shared = kind.allocate(content.length).setBytes(0, content);

        loops.onClientLoop(() -> {
            channels.forEach(channel -> channel.write(shared.retain()));
            assertThat(shared.refCnt()).isOne();
            channels.forEach(Channel::flush);
        });

        far.awaitBytes(content);
        second.awaitBytes(content);
        assertThat(shared.readerIndex()).isZero();
        shared.release();
    }

    @ParameterizedTest
    @EnumSource(names = {"ARRAY", "SLICE", "COMPOSITE", "PARTLY_DIRECT"})
    void aReleasedOneFailsOnlyItsOwnWrite(Kind kind) throws Exception {
        if (transport == Transport.EPOLL) {
            // Epoll leaks the buffer that it meant to copy into.
            loops.client.option(ChannelOption.ALLOCATOR, new UnpooledByteBufAllocator(true, true));
        }
        Channel channel = loops.connectTo(far);
        ByteBuf released = kind.allocate(20);
        released.release();

        ChannelFuture before = channel.write(direct(random(5)));
        ChannelFuture bad = channel.write(released);
        ChannelFuture after = channel.writeAndFlush(direct(random(6)));

        assertThat(Await.failure(bad))
                .isInstanceOfAny(IllegalReferenceCountException.class, IndexOutOfBoundsException.class);
        Await.result(before);
        Await.result(after);
        assertThat(channel.isActive()).isTrue();
        channel.close();
        far.awaitCleanEnd(random(5), random(6));
    }

    /** Writes the buffer three times with different contents, and then wipes and releases it. */
    private static void writeRefilling(ByteBuf buffer, ByteArrayOutputStream sent, Consumer<ByteBuf> write) {
        byte[] content = new byte[buffer.readableBytes()];
        for (int i = 0; i < 3; i++) {
            new Random(sent.size()).nextBytes(content);
            sent.writeBytes(content);
            write.accept(buffer.setBytes(0, content).retain());
        }
        buffer.setZero(0, content.length).release();
    }
}
