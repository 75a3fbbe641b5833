package dev.nettyrdma.differential;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.ChannelConfig;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.util.UncheckedBooleanSupplier;
import java.util.List;
import java.util.function.Consumer;

/** One channel's receive allocator. It reports each call that comes in an order that epoll never uses. */
final class CheckedRecvAllocator implements RecvByteBufAllocator {
    enum Kind {
        /** Leaves the channel's own allocator in place. */
        DEFAULT,
        ADAPTIVE,
        ONE_READ_AT_A_TIME,
        /** Sizes from one byte up, in turn. */
        ODD_SIZES,
        /** Buffers whose indexes do not start at 0. */
        HEADROOM
    }

    private enum Call {
        RESET,
        ALLOCATE,
        ATTEMPTED_BYTES_READ,
        LAST_BYTES_READ,
        INC_MESSAGES_READ,
        CHANNEL_READ,
        CONTINUE_READING,
        READ_COMPLETE,
        CHANNEL_READ_COMPLETE
    }

    private static final int[] ODD_SIZES = {1, 7, 40_000, 2, 1023, 65_537};

    private final Kind kind;
    private final Consumer<String> faults;
    private Call last = Call.CHANNEL_READ_COMPLETE;
    private int allocations;

    CheckedRecvAllocator(Kind kind, Consumer<String> faults) {
        this.kind = kind;
        this.faults = faults;
    }

    void channelRead() {
        called(Call.CHANNEL_READ, Call.INC_MESSAGES_READ);
    }

    void channelReadComplete() {
        called(Call.CHANNEL_READ_COMPLETE, Call.READ_COMPLETE);
    }

    private void called(Call call, Call... onlyAfter) {
        if (kind != Kind.DEFAULT && !List.of(onlyAfter).contains(last)) {
            faults.accept("the receive allocator saw " + call + " after " + last);
        }
        last = call;
    }

    @Override
    public ExtendedHandle newHandle() {
        AdaptiveRecvByteBufAllocator adaptive = new AdaptiveRecvByteBufAllocator();
        adaptive.maxMessagesPerRead(kind == Kind.ONE_READ_AT_A_TIME ? 1 : 16);
        return new CheckedHandle((ExtendedHandle) adaptive.newHandle());
    }

    private final class CheckedHandle extends DelegatingHandle implements ExtendedHandle {
        private final ExtendedHandle adaptive;

        CheckedHandle(ExtendedHandle adaptive) {
            super(adaptive);
            this.adaptive = adaptive;
        }

        @Override
        public void reset(ChannelConfig config) {
            called(Call.RESET, Call.CHANNEL_READ_COMPLETE);
            super.reset(config);
        }

        @Override
        public ByteBuf allocate(ByteBufAllocator allocator) {
            // Once the peer has ended the stream, epoll reads on without asking.
            called(Call.ALLOCATE, Call.RESET, Call.CONTINUE_READING, Call.CHANNEL_READ);
            return switch (kind) {
                case ODD_SIZES -> allocator.ioBuffer(ODD_SIZES[allocations++ % ODD_SIZES.length]);
                case HEADROOM -> allocator.ioBuffer(guess() + 13).setIndex(13, 13);
                default -> super.allocate(allocator);
            };
        }

        @Override
        public void attemptedBytesRead(int bytes) {
            called(Call.ATTEMPTED_BYTES_READ, Call.ALLOCATE);
            super.attemptedBytesRead(bytes);
        }

        @Override
        public void lastBytesRead(int bytes) {
            called(Call.LAST_BYTES_READ, Call.ATTEMPTED_BYTES_READ);
            super.lastBytesRead(bytes);
        }

        @Override
        public void incMessagesRead(int messages) {
            called(Call.INC_MESSAGES_READ, Call.LAST_BYTES_READ);
            super.incMessagesRead(messages);
        }

        @Override
        public boolean continueReading() {
            called(Call.CONTINUE_READING, Call.CHANNEL_READ);
            return super.continueReading();
        }

        @Override
        public boolean continueReading(UncheckedBooleanSupplier maybeMoreData) {
            called(Call.CONTINUE_READING, Call.CHANNEL_READ);
            return adaptive.continueReading(maybeMoreData);
        }

        @Override
        public void readComplete() {
            // It follows the attempt itself if the read throws.
            called(
                    Call.READ_COMPLETE,
                    Call.ATTEMPTED_BYTES_READ,
                    Call.LAST_BYTES_READ,
                    Call.CHANNEL_READ,
                    Call.CONTINUE_READING);
            super.readComplete();
        }
    }
}
