package dev.nettyrdma.differential;

import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.differential.Action.Write;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.CompositeByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.DefaultFileRegion;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;

/** Makes the message for a write. Each carries a part of one block of random bytes, chosen by the write's id. */
final class Messages implements AutoCloseable {
    private static final int STARTS = 65_521;
    private static final byte[] BYTES = new byte[STARTS + Script.BLOCKING_BYTES];
    private static final ByteBufAllocator POOLED = PooledByteBufAllocator.DEFAULT;

    static {
        new Random(0).nextBytes(BYTES);
    }

    private final RdmaByteBufAllocator registered = new RdmaByteBufAllocator();
    private final RdmaByteBufAllocator remotelyReadable = RdmaByteBufAllocator.remotelyReadable();
    private final Path file;

    Messages() throws IOException {
        file = Files.write(Files.createTempFile("differential", ".bin"), BYTES);
    }

    static ByteBuffer content(Write write) {
        return ByteBuffer.wrap(BYTES).slice(start(write), write.size());
    }

    private static int start(Write write) {
        return write.id() * 7919 % STARTS;
    }

    Object create(Write write, Runnable inTransferTo) {
        int size = write.size();
        ByteBuffer content = content(write);
        return switch (write.payload()) {
            case POOLED_HEAP -> POOLED.heapBuffer(size).writeBytes(content);
            case POOLED_DIRECT, DIRECT_TWICE -> POOLED.directBuffer(size).writeBytes(content);
            case UNPOOLED_HEAP, HEAP_TWICE -> Unpooled.buffer(size).writeBytes(content);
            case UNPOOLED_DIRECT -> Unpooled.directBuffer(size).writeBytes(content);
            case REGISTERED -> registered.directBuffer(size).writeBytes(content);
            case REMOTELY_READABLE -> remotelyReadable.directBuffer(size).writeBytes(content);
            case COMPOSITE_DIRECT -> composite(content, POOLED.directBuffer(), registered.directBuffer());
            case COMPOSITE_MIXED -> composite(content, POOLED.directBuffer(), POOLED.heapBuffer(), Unpooled.buffer());
            case SLICE ->
                POOLED.directBuffer(size + 8)
                        .writeZero(5)
                        .writeBytes(content)
                        .writeZero(3)
                        .slice(2, size + 3)
                        .skipBytes(3);
            case READ_ONLY_HEAP -> Unpooled.wrappedBuffer(content.asReadOnlyBuffer());
            case READ_ONLY_DIRECT ->
                POOLED.directBuffer(size).writeBytes(content).asReadOnly();
            case EMPTY -> write.id() % 2 == 0 ? Unpooled.EMPTY_BUFFER : POOLED.directBuffer(8);
            case REFILLED_ARRAY -> Unpooled.wrappedBuffer(Arrays.copyOfRange(BYTES, start(write), start(write) + size));
            case RELEASED_HEAP -> {
                ByteBuf buffer = Unpooled.buffer(size).writeBytes(content);
                buffer.release();
                yield buffer;
            }
            case UNSUPPORTED -> "a string";
            case FILE -> new DefaultFileRegion(file.toFile(), start(write), size);
            case REGION,
                    SHRINKING_REGION,
                    GROWING_REGION,
                    PIECEMEAL_REGION,
                    STALLING_REGION,
                    FAILING_REGION,
                    BROKEN_REGION -> new ScriptedRegion(write.payload(), content, inTransferTo);
        };
    }

    private static ByteBuf composite(ByteBuffer content, ByteBuf... parts) {
        CompositeByteBuf whole = POOLED.compositeDirectBuffer();
        for (int i = 0; i < parts.length; i++) {
            int from = content.limit() * i / parts.length;
            int to = content.limit() * (i + 1) / parts.length;
            whole.addComponent(true, parts[i].writeBytes(content.slice(from, to - from)));
        }
        return whole;
    }

    @Override
    public void close() throws IOException {
        registered.close();
        remotelyReadable.close();
        Files.delete(file);
    }
}
