package dev.nettyrdma.internal.loop;

import io.netty.channel.IoHandlerContext;
import java.io.IOException;

/** Waits for file descriptors. */
public interface Selector {
    int READ = 1;
    int WRITE = 2;
    /** The other end has closed or failed. Reported with any interest. */
    int HANG_UP = 4;
    /** With {@link #READ}: report each arrival once, however much is still unread. */
    int EDGE = 8;

    /** Starts to watch {@code fd}, with no interest yet. The caller keeps the descriptor, and closes it last. */
    Watch watch(int fd, Listener listener) throws IOException;

    /** Dispatches ready descriptors, waiting as the context allows, and returns their number. */
    int select(IoHandlerContext context);

    /** Ends a wait, from any thread. */
    void wakeup();

    /** Hears of a ready descriptor, level-triggered. */
    @FunctionalInterface
    interface Listener {
        void onReady(int events);
    }

    /** One watched descriptor. */
    interface Watch extends AutoCloseable {
        /** Sets the events of interest, a mask of the constants above; 0 for none. */
        void interest(int events) throws IOException;

        @Override
        void close();
    }
}
