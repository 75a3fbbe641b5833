package dev.nettyrdma.agent.channel;

import dev.nettyrdma.AgentAccess;
import dev.nettyrdma.internal.netty.ChannelHandle;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.IoHandle;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoRegistration;
import io.netty.channel.epoll.EpollIoHandle;
import io.netty.channel.nio.NioIoHandler;
import io.netty.util.concurrent.ThreadAwareExecutor;

/**
 * Runs a loop's own handler until the first converted channel arrives, and from then on the transport's, which serves
 * the other channels too. So a loop that has no converted channel behaves exactly as it did.
 */
final class ConvertibleIoHandler implements IoHandler {
    private final IoHandler original;
    private final ThreadAwareExecutor loop;
    private final Settings settings;
    /** A thread that wakes the old one has queued its task already, so the loop sees that before it sleeps again. */
    private volatile IoHandler current;

    ConvertibleIoHandler(IoHandler original, ThreadAwareExecutor loop, Settings settings) {
        this.original = original;
        this.loop = loop;
        this.settings = settings;
        current = original;
        if (original instanceof NioIoHandler nio) {
            // Fail now, while the loop can still be left alone.
            var _ = NioBridge.descriptorOf(NioBridge.selectorOf(nio));
        } else if (!original.isCompatible(EpollIoHandle.class)) {
            throw new UnsupportedOperationException("it hides its selector");
        }
    }

    @Override
    public IoRegistration register(IoHandle handle) throws Exception {
        if (handle instanceof ChannelHandle && current == original) {
            IoHandler epoll = original instanceof NioIoHandler nio ? new NioBridge(nio, loop) : original;
            IoHandler transport = AgentAccess.newHandler(loop, epoll, settings);
            transport.initialize();
            current = transport;
        }
        return current.register(handle);
    }

    @Override
    public boolean isCompatible(Class<? extends IoHandle> handleType) {
        return handleType == ChannelHandle.class || original.isCompatible(handleType);
    }

    @Override
    public void initialize() {
        current.initialize();
    }

    @Override
    public int run(IoHandlerContext context) {
        return current.run(context);
    }

    @Override
    public void wakeup() {
        current.wakeup();
    }

    @Override
    public void prepareToDestroy() {
        current.prepareToDestroy();
    }

    @Override
    public void destroy() {
        current.destroy();
    }
}
