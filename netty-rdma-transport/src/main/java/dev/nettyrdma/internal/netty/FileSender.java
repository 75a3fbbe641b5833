package dev.nettyrdma.internal.netty;

import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.epoll.AbstractEpollStreamChannel;
import io.netty.channel.epoll.EpollChannelConfig;

/**
 * Sends a {@link DefaultFileRegion} with {@code sendfile}. Only an epoll channel can get at the region's descriptor, so
 * this lends the socket to one that is never registered or closed.
 */
public final class FileSender {
    private final Lender channel;

    public FileSender(NativeSocket socket) {
        channel = new Lender(socket.fd());
    }

    /** Makes one call, and returns the bytes that the socket took. */
    public long send(DefaultFileRegion region) throws Exception {
        long before = region.transferred();
        return WriteQueue.uninterrupted(() -> {
            channel.send(region);
            return region.transferred() - before;
        });
    }

    private static final class Lender extends AbstractEpollStreamChannel {
        private final EpollChannelConfig config = new EpollChannelConfig(this) {};

        Lender(int fd) {
            // The constructor without a parent would read, and so clear, the socket's pending error.
            super(null, fd);
        }

        @Override
        public EpollChannelConfig config() {
            return config;
        }

        void send(DefaultFileRegion region) throws Exception {
            ChannelOutboundBuffer buffer = unsafe().outboundBuffer();
            buffer.addMessage(region.retain(), 0, voidPromise());
            buffer.addFlush();
            try {
                doWriteSingle(buffer);
            } finally {
                buffer.remove();
            }
        }
    }
}
