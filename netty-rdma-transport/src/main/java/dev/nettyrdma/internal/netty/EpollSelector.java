package dev.nettyrdma.internal.netty;

import dev.nettyrdma.internal.loop.Selector;
import io.netty.channel.IoEvent;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoRegistration;
import io.netty.channel.epoll.EpollIoEvent;
import io.netty.channel.epoll.EpollIoHandle;
import io.netty.channel.epoll.EpollIoOps;
import io.netty.channel.unix.FileDescriptor;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;

/** Watches descriptors through Netty's epoll handler, beside the ordinary epoll channels of the same loop. */
public final class EpollSelector implements Selector {
    private static final int IN = EpollIoOps.EPOLLIN.value();
    private static final int OUT = EpollIoOps.EPOLLOUT.value();
    private static final int RDHUP = EpollIoOps.EPOLLRDHUP.value();
    private static final int ET = EpollIoOps.EPOLLET.value();

    private final IoHandler epoll;

    public EpollSelector(IoHandler epoll) {
        this.epoll = epoll;
    }

    @Override
    public Watch watch(int fd, Listener listener) {
        return new EpollWatch(fd, listener);
    }

    @Override
    public int select(IoHandlerContext context) {
        return epoll.run(context);
    }

    @Override
    public void wakeup() {
        epoll.wakeup();
    }

    private final class EpollWatch implements Watch {
        private final FileDescriptor fd;
        private final Listener listener;
        private @Nullable IoRegistration registration;
        private int interest;

        EpollWatch(int fd, Listener listener) {
            this.fd = new FileDescriptor(fd);
            this.listener = listener;
        }

        @Override
        public void interest(int events) throws IOException {
            if (events == 0) {
                // Deregister instead: Netty cannot re-enable a registration whose events were set to none.
                close();
            } else if (events != interest) {
                int ops = ((events & READ) != 0 ? IN : 0)
                        | ((events & WRITE) != 0 ? OUT : 0)
                        | ((events & EDGE) != 0 ? ET : 0);
                submit(EpollIoOps.valueOf(ops | ((events & HANG_UP) != 0 ? RDHUP : 0)));
                interest = events;
            }
        }

        private void submit(EpollIoOps ops) throws IOException {
            try {
                if (registration == null) {
                    registration = epoll.register(new Handle());
                }
                registration.submit(ops);
            } catch (UncheckedIOException e) {
                throw new IOException(e.getMessage(), e);
            } catch (Exception e) {
                throw new IOException("could not add a descriptor to epoll: " + e, e);
            }
        }

        @Override
        public void close() {
            interest = 0;
            if (registration != null) {
                registration.cancel();
                registration = null;
            }
        }

        private final class Handle implements EpollIoHandle {
            @Override
            public FileDescriptor fd() {
                return fd;
            }

            @Override
            public void handle(IoRegistration ignored, IoEvent event) {
                int ops = ((EpollIoEvent) event).ops().value();
                listener.onReady(((ops & IN) != 0 ? READ : 0)
                        | ((ops & OUT) != 0 ? WRITE : 0)
                        | ((ops & ~(IN | OUT)) != 0 ? HANG_UP : 0));
            }

            @Override
            public void close() {
                // The descriptor belongs to whoever asked for the watch.
            }
        }
    }
}
