package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.concat;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.FileRegion;
import io.netty.channel.socket.SocketChannel;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A region is the application's code, and may do anything inside {@code transferTo}. */
abstract class FileRegionContract extends TransportCase {
    private static final byte[] HEAD = random(11);
    private static final byte[] TAIL = random(13);
    /** More than a window and a send buffer hold, so that the transfer has to wait and go on. */
    private static final int LARGE = 7 * MIB;

    private final Sink far = new Sink();

    /** Ways to count that agree only on the end: {@code transferred() >= count()}. */
    enum Counting {
        /** As in Spark's SASL messages, whose count is what is left in a buffer that they drain. */
        ZERO_AT_THE_END(content -> new Region(content) {
            @Override
            public long count() {
                return remaining() == 0 ? 0 : super.count();
            }
        }),
        SHRINKING(content -> new Region(content) {
            @Override
            public long count() {
                return super.count() + remaining();
            }
        }),
        GROWING(content -> new Region(content) {
            @Override
            public long count() {
                return transferred() + Math.min(remaining(), 1);
            }
        }),
        /** An encrypting region counts its input, and writes more than that. */
        FEWER_THAN_IT_WRITES(content -> new Scaled(content, 0.75)),
        /** A compressing region writes less. */
        MORE_THAN_IT_WRITES(content -> new Scaled(content, 3));

        @SuppressWarnings("ImmutableEnumChecker")
        final Function<byte[], Region> region;

        Counting(Function<byte[], Region> region) {
            this.region = region;
        }
    }

    @ParameterizedTest
    @EnumSource
    void aRegionIsSentWholeHoweverItCounts(Counting counting) throws Exception {
        Channel channel = loops.connectTo(far);
        byte[][] contents = {random(5), random(6), random(70_000), random(LARGE), random(7)};
        List<Region> regions = Stream.of(contents).map(counting.region).toList();

        for (Region region : regions) {
            Await.result(channel.writeAndFlush(region));
        }
        channel.close();

        far.awaitCleanEnd(contents);
        assertThat(regions).allMatch(region -> region.refCnt() == 0);
    }

    @ParameterizedTest
    @EnumSource
    void regionsAndBuffersInOneFlushKeepTheirOrder(Counting counting) throws Exception {
        Channel channel = loops.connectTo(far);

        channel.write(counting.region.apply(random(8)));
        channel.write(direct(HEAD));
        channel.write(counting.region.apply(new byte[0]));
        channel.write(counting.region.apply(random(100_000)));
        channel.write(counting.region.apply(random(9)));
        channel.writeAndFlush(direct(TAIL)).addListener(ChannelFutureListener.CLOSE);

        far.awaitCleanEnd(random(8), HEAD, random(100_000), random(9), TAIL);
    }

    @Test
    void aRegionThatMakesNoProgressIsAskedAgainAndHoldsUpOnlyItsOwnChannel() throws Exception {
        Channel channel = loops.connectTo(far);
        Stalled region = new Stalled(random(100_000));
        channel.write(direct(HEAD));
        channel.write(region);
        ChannelFuture last = channel.writeAndFlush(direct(TAIL));

        Await.until("it has been asked a few times", () -> region.refusals.get() > 3);
        loops.assertServing();
        far.awaitBytes(HEAD);
        assertThat(last.isDone()).isFalse();
        region.ready = true;

        Await.result(last);
        far.awaitBytes(HEAD, random(100_000), TAIL);
    }

    @Test
    void aCloseFailsARegionThatMakesNoProgress() throws Exception {
        Channel channel = loops.connectTo(far);
        Stalled region = new Stalled(random(100));
        channel.write(direct(HEAD));
        ChannelFuture written = channel.writeAndFlush(region);
        Await.until("it has been asked", () -> region.refusals.get() > 0);

        Await.result(channel.close());

        assertThat(Await.failure(written)).isInstanceOf(ClosedChannelException.class);
        assertThat(region.refCnt()).isZero();
        far.awaitCleanEnd(HEAD);
    }

    @ParameterizedTest
    @CsvSource({"100, false", "100, true", LARGE + ", false", LARGE + ", true"})
    void whatARegionWritesToItsOwnChannelComesAfterIt(int size, boolean voidPromise) throws Exception {
        Channel channel = loops.connectTo(far);
        ByteArrayOutputStream notes = new ByteArrayOutputStream();

        Await.result(channel.writeAndFlush(new Region(random(size)) {
            @Override
            void onProgress() {
                byte[] note = {(byte) notes.size()};
                notes.writeBytes(note);
                channel.writeAndFlush(direct(note), voidPromise ? channel.voidPromise() : channel.newPromise());
            }
        }));
        channel.writeAndFlush(direct(TAIL)).addListener(ChannelFutureListener.CLOSE);

        far.awaitCleanEnd(random(size), notes.toByteArray(), TAIL);
    }

    @Test
    void aRegionMaySendBuffersAndRegionsOnAnotherChannelOfItsLoop() throws Exception {
        Sink otherFar = new Sink();
        Channel other = loops.connectTo(otherFar);
        Channel channel = loops.connectTo(far);
        ByteArrayOutputStream notes = new ByteArrayOutputStream();

        Await.result(channel.writeAndFlush(new Region(random(MIB)) {
            @Override
            void onProgress() {
                byte[] note = random(5000 + notes.size() % 97);
                notes.writeBytes(concat(HEAD, note));
                other.writeAndFlush(direct(HEAD), other.voidPromise());
                other.writeAndFlush(new Region(note));
            }
        }));

        far.awaitBytes(random(MIB));
        otherFar.awaitBytes(notes.toByteArray());
    }

    @Test
    void aRegionMayCloseAnotherChannelOfItsLoop() throws Exception {
        Sink otherFar = new Sink();
        Channel other = loops.connectTo(otherFar);
        Channel channel = loops.connectTo(far);

        Await.result(channel.writeAndFlush(new Region(random(MIB)) {
            @Override
            void onProgress() {
                other.writeAndFlush(direct(TAIL));
                other.close();
            }
        }));

        far.awaitBytes(random(MIB));
        otherFar.awaitCleanEnd(TAIL);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRegionThatEndsItsOwnChannelFailsAndNothingFollowsIt(boolean onlyTheOutput) throws Exception {
        SocketChannel channel = loops.connectTo(far);
        Region region = new Region(random(MIB)) {
            @Override
            void onProgress() {
                ChannelFuture _ = onlyTheOutput ? channel.shutdownOutput() : channel.close();
            }
        };

        assertCutShort(channel, region);
    }

    @ParameterizedTest
    @ValueSource(classes = {IOException.class, IllegalStateException.class})
    void aRegionThatThrowsFailsWithThatAndNothingFollowsIt(Class<? extends Exception> type) throws Exception {
        Exception thrown = type.getConstructor().newInstance();
        Region region = new Region(random(MIB)) {
            @Override
            void onProgress() throws IOException {
                if (thrown instanceof IOException checked) {
                    throw checked;
                }
                throw (RuntimeException) thrown;
            }
        };

        Throwable failure = assertCutShort(loops.connectTo(far), region);

        assertThat(thrown).isIn(failure, failure.getCause());
    }

    @ParameterizedTest
    @CsvSource({"1000, false", "1000, true", LARGE + ", false", LARGE + ", true"})
    void anInterruptedLoopSendsFilesAndStaysInterrupted(int wanted, boolean openedLazily, @TempDir Path directory)
            throws Exception {
        // Once the socket is full, epoll asks for the size of the file, which an interrupt does prevent.
        int size = transport == Transport.EPOLL ? Math.min(wanted, 100_000) : wanted;
        byte[] content = random(size);
        Path file = Files.write(directory.resolve("file"), concat(HEAD, content, TAIL));
        Channel channel = loops.connectTo(far);
        FileRegion region = openedLazily
                ? new DefaultFileRegion(file.toFile(), HEAD.length, size)
                : new DefaultFileRegion(FileChannel.open(file), HEAD.length, size);
        ChannelPromise written = channel.newPromise();

        loops.onClientLoop(() -> {
            Thread.currentThread().interrupt();
            channel.writeAndFlush(region, written);
            assertThat(Thread.currentThread().isInterrupted()).isTrue();
        });

        Await.result(written);
        far.awaitBytes(content);
    }

    @Test
    void aFileThatIsShorterThanItsRegionFailsTheWrite(@TempDir Path directory) throws Exception {
        Path file = Files.write(directory.resolve("file"), random(1000));

        ChannelFuture written = loops.connectTo(far).writeAndFlush(new DefaultFileRegion(file.toFile(), 0, 2000));

        assertThat(Await.failure(written)).isInstanceOf(IOException.class).hasMessageContaining("file size");
        Await.result(far.inactive);
        far.assertPrefixOf(random(1000));
    }

    /** Sends a region of {@code random(MIB)} between two buffers, expects it to fail, and returns why it did. */
    private Throwable assertCutShort(Channel channel, Region region) throws Exception {
        ChannelFuture before = channel.write(direct(HEAD));
        ChannelFuture written = channel.write(region);
        ChannelFuture after = channel.writeAndFlush(direct(TAIL));

        Await.result(before);
        Throwable failure = Await.failure(written);
        assertThat(Await.failure(after)).isInstanceOf(IOException.class);
        Await.result(far.inactive);
        far.assertPrefixOf(concat(HEAD, random(MIB)));
        assertThat(far.size()).isGreaterThanOrEqualTo(HEAD.length);
        assertThat(region.refCnt()).isZero();
        loops.assertServing();
        return failure;
    }

    /** Reports a multiple of the bytes that it writes. */
    private static final class Scaled extends Region {
        private final double factor;

        Scaled(byte[] content, double factor) {
            super(content);
            this.factor = factor;
        }

        @Override
        public long count() {
            return (long) Math.ceil(super.count() * factor);
        }

        @Override
        public long transferred() {
            return remaining() == 0 ? count() : (long) (super.transferred() * factor);
        }

        @Override
        public long transferTo(WritableByteChannel target, long position) throws IOException {
            super.transferTo(target, position);
            return transferred() - position;
        }
    }

    /** Has nothing to give until it is ready. */
    private static final class Stalled extends Region {
        final AtomicInteger refusals = new AtomicInteger();
        volatile boolean ready;

        Stalled(byte[] content) {
            super(content);
        }

        @Override
        public long transferTo(WritableByteChannel target, long position) throws IOException {
            if (ready) {
                return super.transferTo(target, position);
            }
            refusals.incrementAndGet();
            return 0;
        }
    }
}
