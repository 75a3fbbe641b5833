package dev.nettyrdma.testing;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.CompositeByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultFileRegion;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.SplittableRandom;

/** A stream whose every byte follows from a seed and an offset, and a seeded way to cut it into writes. */
public final class Traffic {
    /** A prime, so that no loss or repeat of whole frames can go unseen. */
    private static final int PERIOD = 1_048_573;

    private static final byte[] TABLE = new byte[PERIOD];

    static {
        new SplittableRandom(1).nextBytes(TABLE);
    }

    private final long seed;

    public Traffic(long seed) {
        this.seed = seed;
    }

    /** Appends {@code length} bytes of the stream, from {@code offset} on. */
    public ByteBuf fill(ByteBuf out, long offset, int length) {
        for (int done = 0; done < length; ) {
            int index = index(offset + done);
            int count = Math.min(length - done, PERIOD - index);
            out.writeBytes(TABLE, index, count);
            done += count;
        }
        return out;
    }

    public ByteBuf buffer(ByteBufAllocator allocator, long offset, int length) {
        return fill(allocator.directBuffer(length), offset, length);
    }

    /** Fails unless the buffer's readable bytes are the stream's from {@code offset} on. */
    public void check(ByteBuf actual, long offset) {
        long at = offset;
        for (ByteBuffer part : actual.nioBuffers()) {
            while (part.hasRemaining()) {
                int count = Math.min(part.remaining(), PERIOD - index(at));
                int mismatch = part.slice(part.position(), count).mismatch(ByteBuffer.wrap(TABLE, index(at), count));
                if (mismatch >= 0) {
                    throw new AssertionError("seed " + seed + ": wrong byte at offset " + (at + mismatch));
                }
                part.position(part.position() + count);
                at += count;
            }
        }
    }

    /**
     * Writes {@code totalBytes} in writes of every kind and of sizes from 0 up, one of them {@code largestBytes} long. A
     * few writes are flushed together, and the next batch starts when the last one is taken.
     */
    public ChannelFuture write(Channel channel, long totalBytes, int largestBytes) {
        ChannelPromise done = channel.newPromise();
        channel.eventLoop().execute(new Writer(channel, totalBytes, largestBytes, done));
        return done;
    }

    private int index(long offset) {
        return (int) Math.floorMod(seed * 7919 + offset, (long) PERIOD);
    }

    private final class Writer implements Runnable {
        private final SplittableRandom random = new SplittableRandom(seed);
        private final Channel channel;
        private final long totalBytes;
        private final int largestBytes;
        private final ChannelPromise done;
        private boolean largestWritten;
        private long offset;

        Writer(Channel channel, long totalBytes, int largestBytes, ChannelPromise done) {
            this.channel = channel;
            this.totalBytes = totalBytes;
            this.largestBytes = largestBytes;
            this.done = done;
        }

        @Override
        public void run() {
            ChannelFuture last;
            do {
                int length = nextLength();
                last = random.nextInt(3) == 0 ? channel.writeAndFlush(message(length)) : channel.write(message(length));
                offset += length;
            } while (offset < totalBytes && random.nextInt(8) != 0);
            channel.flush();
            last.addListener(result -> {
                if (!result.isSuccess()) {
                    done.tryFailure(result.cause());
                } else if (offset == totalBytes) {
                    done.trySuccess();
                } else {
                    channel.eventLoop().execute(this);
                }
            });
        }

        private int nextLength() {
            long left = totalBytes - offset;
            int length = random.nextInt(1 << random.nextInt(21));
            if (!largestWritten && left - length - largestBytes < (totalBytes - largestBytes) / 2) {
                largestWritten = true;
                length = largestBytes;
            }
            return (int) Math.min(Math.min(length, largestBytes), left);
        }

        private Object message(int length) {
            ByteBufAllocator allocator = channel.alloc();
            return switch (random.nextInt(8)) {
                case 0, 1 -> fill(allocator.heapBuffer(length), offset, length);
                case 2 -> composite(allocator, length);
                case 3 ->
                    fill(allocator.directBuffer(length + 3).writeMedium(0), offset, length)
                            .skipBytes(3);
                case 4 -> fill(Unpooled.directBuffer(length), offset, length).asReadOnly();
                case 5 -> fileRegion(length);
                default -> buffer(allocator, offset, length);
            };
        }

        private CompositeByteBuf composite(ByteBufAllocator allocator, int length) {
            int first = random.nextInt(length + 1);
            return allocator
                    .compositeBuffer()
                    .addComponent(true, fill(allocator.heapBuffer(first), offset, first))
                    .addComponent(true, buffer(allocator, offset + first, length - first));
        }

        private DefaultFileRegion fileRegion(int length) {
            try {
                FileChannel file = FileChannel.open(
                        Files.createTempFile("traffic", null),
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE,
                        StandardOpenOption.DELETE_ON_CLOSE);
                byte[] bytes = new byte[length];
                fill(Unpooled.wrappedBuffer(bytes).clear(), offset, length);
                for (ByteBuffer left = ByteBuffer.wrap(bytes); left.hasRemaining(); ) {
                    file.write(left, 5L + left.position());
                }
                return new DefaultFileRegion(file, 5, length);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
