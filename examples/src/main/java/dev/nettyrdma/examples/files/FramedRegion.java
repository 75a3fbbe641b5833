package dev.nettyrdma.examples.files;

import io.netty.channel.FileRegion;
import io.netty.util.AbstractReferenceCounted;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;

/**
 * A region of our own, built like the messages of Spark's shuffle: a header in memory, here the body's length, and then
 * a region of a file. The transport hands it a channel that may take fewer bytes than it is offered.
 */
final class FramedRegion extends AbstractReferenceCounted implements FileRegion {
    private final ByteBuffer header;
    private final FileRegion body;

    FramedRegion(FileRegion body) {
        this.body = body;
        header = ByteBuffer.allocate(Long.BYTES).putLong(0, body.count());
    }

    @Override
    public long position() {
        return 0;
    }

    @Override
    public long count() {
        return header.capacity() + body.count();
    }

    @Override
    public long transferred() {
        return header.position() + body.transferred();
    }

    @Override
    @Deprecated
    public long transfered() {
        return transferred();
    }

    @Override
    public long transferTo(WritableByteChannel target, long position) throws IOException {
        if (position != transferred()) {
            throw new IllegalArgumentException("asked for byte " + position + " after " + transferred());
        }
        long written = header.hasRemaining() ? target.write(header) : 0;
        return header.hasRemaining() ? written : written + body.transferTo(target, body.transferred());
    }

    @Override
    protected void deallocate() {
        body.release();
    }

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
