package dev.nettyrdma.agent.channel;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelPromise;
import io.netty.channel.epoll.AbstractEpollStreamChannel;
import io.netty.channel.unix.FileDescriptor;
import io.netty.util.concurrent.PromiseNotifier;
import java.io.IOException;
import java.util.List;

/**
 * Takes what an unconverted epoll channel splices to a facade. The source has put the bytes into the facade's pipe, and
 * writes a task that would move them to the socket.
 */
final class PipedBytes {
    private final Channel facade;

    PipedBytes(Channel facade) {
        this.facade = facade;
        facade.closeFuture().addListener(_ -> closePipe());
    }

    static boolean isSplice(Object message) {
        return !(message instanceof ByteBuf)
                && message.getClass().getName().endsWith("AbstractEpollStreamChannel$SpliceOutTask");
    }

    void write(Object task, ChannelPromise promise) {
        ByteBuf bytes = facade.alloc().directBuffer();
        try {
            int length = Facade.field(task.getClass(), "len").getInt(task);
            FileDescriptor pipe = (FileDescriptor)
                    Facade.field(AbstractEpollStreamChannel.class, "pipeIn").get(facade);
            bytes.ensureWritable(length);
            // A pipe gives all that it has in one read.
            bytes.writerIndex(pipe.read(bytes.nioBuffer(0, length), 0, length));

            ChannelPromise written = PromiseNotifier.cascade(facade.newPromise(), promise);
            // The source pauses until the task is done.
            if (Facade.field(task.getClass(), "autoRead").getBoolean(task)) {
                Channel source =
                        (Channel) Facade.field(task.getClass(), "this$0").get(task);
                written.addListener(_ -> source.config().setAutoRead(true));
            }
            facade.unsafe().write(bytes.retain(), written);
        } catch (IOException | IllegalAccessException e) {
            promise.tryFailure(e);
        } finally {
            bytes.release();
        }
    }

    private void closePipe() throws IOException, IllegalAccessException {
        for (String end : List.of("pipeIn", "pipeOut")) {
            if (Facade.field(AbstractEpollStreamChannel.class, end).get(facade) instanceof FileDescriptor open) {
                open.close();
            }
        }
    }
}
