package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelConfig;
import io.netty.channel.FixedRecvByteBufAllocator;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.util.UncheckedBooleanSupplier;
import java.util.function.Consumer;

/** Hands out buffers of 1 KiB, and notes the name of each call. */
final class RecordingHandle extends RecvByteBufAllocator.DelegatingHandle
        implements RecvByteBufAllocator.ExtendedHandle {
    static final int MESSAGES_PER_READ = 4;

    private final Consumer<String> calls;

    RecordingHandle(Consumer<String> calls) {
        super(new FixedRecvByteBufAllocator(KIB)
                .maxMessagesPerRead(MESSAGES_PER_READ)
                .newHandle());
        this.calls = calls;
    }

    @Override
    public void reset(ChannelConfig config) {
        calls.accept("reset");
        super.reset(config);
    }

    @Override
    public ByteBuf allocate(ByteBufAllocator allocator) {
        calls.accept("allocate");
        return super.allocate(allocator);
    }

    @Override
    public void attemptedBytesRead(int bytes) {
        calls.accept("attemptedBytesRead");
        super.attemptedBytesRead(bytes);
    }

    @Override
    public void lastBytesRead(int bytes) {
        calls.accept("lastBytesRead");
        super.lastBytesRead(bytes);
    }

    @Override
    public void incMessagesRead(int messages) {
        calls.accept("incMessagesRead");
        super.incMessagesRead(messages);
    }

    @Override
    public boolean continueReading() {
        calls.accept("continueReading");
        return super.continueReading();
    }

    @Override
    public boolean continueReading(UncheckedBooleanSupplier maybeMore) {
        return continueReading();
    }

    @Override
    public void readComplete() {
        calls.accept("readComplete");
        super.readComplete();
    }
}
