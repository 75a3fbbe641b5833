package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The end of a process, as its peer sees it. The simulated NIC cannot join two processes. */
@ParameterizedClass
@EnumSource(names = {"EPOLL", "PLAIN", "TCP", "SHM"})
class ExitTest extends TransportCase {
    /** More than a first window, and less than a socket takes at once. */
    private static final int LAST_BYTES = 300_000;

    private final Sink far = new Sink();

    enum Exit {
        SYSTEM_EXIT,
        /** The channel is closed first, without waiting. */
        CLOSE_AND_EXIT,
        /** The loop's thread is a daemon. */
        MAIN_RETURNS,
        /** From a task, so the loop never runs again. */
        EXIT_ON_THE_LOOP,
        /** The same, after a close and a pause in which the loop has stopped polling its lane. */
        CLOSE_AND_EXIT_ON_THE_LOOP,
        /** The same, in the task that writes. */
        WRITE_AND_EXIT_ON_THE_LOOP,
        /** A shutdown hook of the application writes once more, and waits for that. */
        WRITE_IN_A_HOOK,
        SIGTERM,
        HALT,
        SIGKILL
    }

    @Test
    void bytesWhoseWriteSucceededSurviveSystemExit() throws Exception {
        assertBytesSurvive(Exit.SYSTEM_EXIT);
    }

    @Tag("full")
    @ParameterizedTest
    @EnumSource(names = {"CLOSE_AND_EXIT", "MAIN_RETURNS", "EXIT_ON_THE_LOOP", "SIGTERM"})
    void bytesWhoseWriteSucceededSurviveOtherOrderlyExits(Exit exit) throws Exception {
        assertBytesSurvive(exit);
    }

    @Tag("full")
    @ParameterizedTest
    @EnumSource(names = {"SYSTEM_EXIT", "HALT", "SIGKILL"})
    void aPeerThatReadsOnlyAfterTheExitGetsEverythingOrAnError(Exit exit) throws Exception {
        loops.server.option(ChannelOption.SO_RCVBUF, 64 * KIB).childOption(ChannelOption.AUTO_READ, false);

        writeAndExit(transport, loops.listen(() -> far), 300_000, exit);
        far.channel().config().setAutoRead(true);

        if (exit == Exit.SYSTEM_EXIT) {
            far.awaitCleanEnd(random(300_000));
        } else {
            far.awaitAllOrAnError(random(300_000));
        }
    }

    @Test
    @Tag("full")
    void aHaltNeverLooksLikeACleanEndWithBytesMissing() throws Exception {
        writeAndExit(transport, Bottleneck.READER.listen(loops, far), MIB, Exit.HALT);

        far.awaitAllOrAnError(random(MIB));
    }

    @Tag("full")
    @ParameterizedTest
    @EnumSource(names = {"WRITE_AND_EXIT_ON_THE_LOOP", "WRITE_IN_A_HOOK"})
    void aWriteThatRacesTheExitArrivesBeforeACleanEnd(Exit exit) throws Exception {
        writeAndExit(transport, loops.listen(() -> far), 1, exit);

        far.awaitCleanEnd(random(1), random(LAST_BYTES));
    }

    @Test
    @Tag("full")
    void aCloseAndAnExitOnTheLoopDeliverToAPausedReader() throws Exception {
        loops.server.childOption(ChannelOption.AUTO_READ, false);

        writeAndExit(transport, loops.listen(() -> far), MIB, Exit.CLOSE_AND_EXIT_ON_THE_LOOP);
        far.channel().config().setAutoRead(true);

        far.awaitCleanEnd(random(MIB));
    }

    @Test
    @Tag("full")
    void aHookThatWaitsForAWriteToAStuckPeerDoesNotBlockTheExit() throws Exception {
        CompletableFuture<Void> resume = new CompletableFuture<>();
        Sink stuck = new Sink() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                super.channelRead(ctx, message);
                resume.join();
            }
        };
        try {
            writeAndExit(transport, loops.listen(() -> stuck), 1, Exit.WRITE_IN_A_HOOK);
        } finally {
            resume.complete(null);
        }

        stuck.awaitAllOrAnError(Bytes.concat(random(1), random(LAST_BYTES)));
    }

    @Test
    void aBusyLoopNoticesAKilledPeerWithinAFewTurns() throws Exception {
        try (Child victim = new Child(List.of(), Server.class, transport)) {
            Sink near = new Sink();
            loops.connect(victim.hearAddress(), near).writeAndFlush(direct(random(1)));
            near.awaitBytes(random(1));
            AtomicInteger turns = new AtomicInteger();
            Channel busy = loops.connect(loops.listen(Echo::new), new ChannelInboundHandlerAdapter() {
                @Override
                public void channelRead(ChannelHandlerContext ctx, Object ball) throws InterruptedException {
                    ctx.writeAndFlush(ball);
                    if (turns.incrementAndGet() == 10) {
                        victim.kill();
                    }
                    // The echo is back before this returns, so the loop never finds itself idle.
                    Thread.sleep(5);
                }
            });
            CompletableFuture<Integer> noticed = near.inactive.thenApply(_ -> turns.get());

            busy.writeAndFlush(direct(random(1)));

            assertThat(Await.result(noticed))
                    .as("the turn in which it was noticed")
                    .isBetween(10, 15);
        }
    }

    private void assertBytesSurvive(Exit exit) throws Exception {
        writeAndExit(transport, Bottleneck.READER.listen(loops, far), MIB, exit);

        far.awaitCleanEnd(random(MIB));
    }

    /** Has a new process write {@code random(size)} and end once that has succeeded. Returns when it is gone. */
    static void writeAndExit(Transport transport, InetSocketAddress to, int size, Exit exit) throws Exception {
        try (Child writer = new Child(List.of(), Writer.class, transport, to.getPort(), size, exit)) {
            assertThat(writer.hear()).isEqualTo("written on " + transport);
            switch (exit) {
                // Process.destroy() would also close the child's input.
                case SIGTERM -> writer.process.toHandle().destroy();
                case SIGKILL -> writer.kill();
                default -> {}
            }
            Await.result(writer.process.onExit());
        }
    }

    static final class Writer {
        private Writer() {}

        public static void main(String[] arguments) throws Exception {
            Child.haltWithInput();
            Transport transport = Transport.valueOf(arguments[0]);
            Exit exit = Exit.valueOf(arguments[3]);
            Channel channel = transport
                    .client(transport.newLoop(DeliveryContract.SHORT_LINGER))
                    .handler(new Sink())
                    .connect(Loops.LOOPBACK, Integer.parseInt(arguments[1]))
                    .sync()
                    .channel();
            ChannelFuture written = channel.writeAndFlush(direct(random(Integer.parseInt(arguments[2]))));
            written.sync();
            Child.say("written on " + Transport.of(channel));
            switch (exit) {
                case SYSTEM_EXIT -> System.exit(0);
                case CLOSE_AND_EXIT -> {
                    channel.close();
                    System.exit(0);
                }
                case MAIN_RETURNS -> {}
                case EXIT_ON_THE_LOOP ->
                    channel.eventLoop().submit(() -> System.exit(0)).await();
                case CLOSE_AND_EXIT_ON_THE_LOOP -> {
                    Thread.sleep(100);
                    channel.eventLoop()
                            .submit(() -> {
                                channel.close();
                                System.exit(0);
                            })
                            .await();
                }
                case WRITE_AND_EXIT_ON_THE_LOOP ->
                    channel.eventLoop()
                            .submit(() -> {
                                channel.writeAndFlush(direct(random(LAST_BYTES)));
                                System.exit(0);
                            })
                            .await();
                case WRITE_IN_A_HOOK -> {
                    Runtime.getRuntime().addShutdownHook(new Thread(new FutureTask<>(() -> {
                        // By then the transport's own hook has begun.
                        Thread.sleep(300);
                        return channel.writeAndFlush(direct(random(LAST_BYTES))).await();
                    })));
                    System.exit(0);
                }
                case HALT -> Runtime.getRuntime().halt(0);
                case SIGTERM, SIGKILL -> Thread.sleep(Long.MAX_VALUE);
            }
        }
    }

    static final class Server {
        private Server() {}

        public static void main(String[] arguments) throws Exception {
            Child.say(
                    new Loops(Transport.valueOf(arguments[0])).listen(Echo::new).getPort());
            System.in.readAllBytes();
        }
    }
}
