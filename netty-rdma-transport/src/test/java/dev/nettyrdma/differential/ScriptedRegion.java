package dev.nettyrdma.differential;

import io.netty.channel.FileRegion;
import io.netty.util.AbstractReferenceCounted;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;

/** An application's own region, with the habit that its {@link Payload} names. */
final class ScriptedRegion extends AbstractReferenceCounted implements FileRegion {
    private final Payload kind;
    private final ByteBuffer content;
    private Runnable inTransferTo;
    private int sent;
    private int calls;

    ScriptedRegion(Payload kind, ByteBuffer content, Runnable inTransferTo) {
        this.kind = kind;
        this.content = content;
        this.inTransferTo = inTransferTo;
    }

    @Override
    public long count() {
        return switch (kind) {
            case SHRINKING_REGION -> content.limit() - sent;
            case GROWING_REGION -> sent == 0 ? 1 : content.limit();
            default -> content.limit();
        };
    }

    @Override
    public long transferred() {
        // A region is complete once this reaches its count, so one whose count shrinks must hold it back.
        return kind == Payload.SHRINKING_REGION && sent < content.limit() ? 0 : sent;
    }

    @Override
    public long transferTo(WritableByteChannel target, long position) throws IOException {
        if (refCnt() == 0 || position != transferred()) {
            throw new AssertionError("transferTo at " + position + " of " + transferred() + ", refCnt " + refCnt());
        }
        calls++;
        if (kind == Payload.STALLING_REGION && (calls <= 2 || calls == 4)) {
            return 0;
        }
        int end = kind.throwsHalfway() ? content.limit() / 2 : content.limit();
        if (sent == end && kind == Payload.FAILING_REGION) {
            throw new IOException("the region failed");
        } else if (sent == end) {
            throw new IllegalStateException("the region has no more bytes");
        }
        int most = kind.needsManyCalls() ? 1 + end / 20 : 32 * Script.KIB;
        int written = target.write(content.slice(sent, Math.min(most, end - sent)));
        sent += written;
        // Only after the write: epoll's target would write to the descriptor even once that is closed and reused.
        Runnable once = inTransferTo;
        inTransferTo = () -> {};
        once.run();
        return written;
    }

    @Override
    public long position() {
        return 0;
    }

    @Deprecated
    @Override
    public long transfered() {
        return transferred();
    }

    @Override
    protected void deallocate() {}

    @Override
    public FileRegion retain() {
        super.retain();
        return this;
    }

    @Override
    public FileRegion retain(int increment) {
        super.retain(increment);
        return this;
    }

    @Override
    public FileRegion touch() {
        return this;
    }

    @Override
    public FileRegion touch(Object hint) {
        return this;
    }
}
