package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.FileRegion;
import io.netty.util.AbstractReferenceCounted;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;

/** A well-behaved region over an array, which offers 48 KiB at a time. Tests override parts of it. */
class Region extends AbstractReferenceCounted implements FileRegion {
    private final byte[] content;
    private int sent;

    Region(byte[] content) {
        this.content = content;
    }

    /** Called inside {@link #transferTo}, after the target has taken some bytes. */
    void onProgress() throws IOException {}

    final int remaining() {
        return content.length - sent;
    }

    @Override
    public long transferTo(WritableByteChannel target, long position) throws IOException {
        assertThat(position).isEqualTo(transferred());
        int taken = target.write(ByteBuffer.wrap(content, sent, Math.min(remaining(), 48 * KIB)));
        sent += taken;
        if (taken > 0) {
            onProgress();
        }
        return taken;
    }

    @Override
    public long count() {
        return content.length;
    }

    @Override
    public long position() {
        return 0;
    }

    @Override
    public long transferred() {
        return sent;
    }

    @Override
    @SuppressWarnings("deprecation") // The interface still requires it.
    public long transfered() {
        return transferred();
    }

    @Override
    public FileRegion retain() {
        return retain(1);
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

    @Override
    protected void deallocate() {}
}
