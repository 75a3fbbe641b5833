package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;

import io.netty.channel.ChannelOption;
import io.netty.channel.FixedRecvByteBufAllocator;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;

/** Makes a server take about 1 MiB a second, in small steps, so that a sender's bytes are under way for a while. */
enum Bottleneck {
    /** The server's application reads slowly, through a small window. */
    READER {
        @Override
        InetSocketAddress listen(Loops loops, Sink far) throws InterruptedException {
            loops.server
                    .option(ChannelOption.SO_RCVBUF, 64 * KIB)
                    .childOption(ChannelOption.AUTO_READ, false)
                    .childOption(ChannelOption.RECVBUF_ALLOCATOR, new FixedRecvByteBufAllocator(STEP_BYTES));
            far.active.thenAccept(channel ->
                    channel.eventLoop().scheduleWithFixedDelay(channel::read, 0, STEP_MILLIS, TimeUnit.MILLISECONDS));
            return loops.listen(() -> far);
        }
    },
    /** The socket's bytes cross a slow relay. Lanes other than the socket's go round it. */
    LINK {
        @Override
        InetSocketAddress listen(Loops loops, Sink far) throws Exception {
            InetSocketAddress server = loops.listen(() -> far);
            ServerSocket relay = new ServerSocket();
            relay.setReceiveBufferSize(64 * KIB);
            relay.bind(new InetSocketAddress(Loops.LOOPBACK, 0));
            inBackground(() -> {
                try (relay;
                        Socket front = relay.accept();
                        Socket back = new Socket(server.getAddress(), server.getPort())) {
                    Thread answers = inBackground(() -> forward(back, front, 0));
                    forward(front, back, STEP_MILLIS);
                    answers.join();
                }
                return null;
            });
            return (InetSocketAddress) relay.getLocalSocketAddress();
        }
    };

    private static final int STEP_BYTES = 8 * KIB;
    private static final int STEP_MILLIS = 8;

    /** Returns where to connect, once, to reach {@code far}. */
    abstract InetSocketAddress listen(Loops loops, Sink far) throws Exception;

    /** Like most proxies, it passes a reset on as an ordinary end. */
    private static Void forward(Socket from, Socket to, int pauseMillis) throws IOException, InterruptedException {
        byte[] step = new byte[STEP_BYTES];
        try {
            for (int count; (count = from.getInputStream().read(step)) > 0; ) {
                to.getOutputStream().write(step, 0, count);
                Thread.sleep(pauseMillis);
            }
        } catch (IOException reset) {
            // The sink shows what is missing.
        }
        to.shutdownOutput();
        return null;
    }

    private static Thread inBackground(Callable<Void> work) {
        return Thread.ofPlatform().daemon().start(new FutureTask<>(work));
    }
}
