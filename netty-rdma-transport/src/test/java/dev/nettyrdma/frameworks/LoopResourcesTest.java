package dev.nettyrdma.frameworks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.reactor.RdmaLoopResources;
import dev.nettyrdma.testing.Await;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.socket.DatagramChannel;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.SocketChannel;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import reactor.core.scheduler.Schedulers;
import reactor.netty.resources.LoopResources;

class LoopResourcesTest {
    private final LoopResources loops = RdmaLoopResources.create("mine");

    @AfterEach
    void dispose() {
        loops.disposeLater(Duration.ZERO, Duration.ZERO).block(FrameworkContract.LIMIT);
    }

    @Test
    void tcpIsOursAndUdpIsEpolls() {
        EventLoopGroup group = loops.onClient(false);
        assertThat(loops.onChannelClass(SocketChannel.class, group)).isEqualTo(RdmaSocketChannel.class);
        assertThat(loops.onChannelClass(ServerSocketChannel.class, group)).isEqualTo(RdmaServerSocketChannel.class);
        assertThat(loops.onChannelClass(DatagramChannel.class, group)).isEqualTo(EpollDatagramChannel.class);
    }

    @Test
    void threadsAreNamedDaemonsThatReactorWillNotBlock() throws InterruptedException {
        Thread thread = Await.result(loops.onServer(true).submit(Thread::currentThread));
        assertThat(thread.getName()).startsWith("mine-");
        assertThat(thread.isDaemon()).isTrue();
        assertThat(Schedulers.isNonBlockingThread(thread)).isTrue();
    }

    @Test
    void disposalEndsTheLoopsAndALaterUseGetsNewOnes() {
        EventLoopGroup first = loops.onServer(true);
        loops.disposeLater();
        assertThat(loops.isDisposed()).as("before anyone subscribed").isFalse();

        dispose();
        assertThat(first.isTerminated()).isTrue();
        assertThat(loops.isDisposed()).isTrue();

        assertThat(loops.onServer(true).isShuttingDown()).isFalse();
        assertThat(loops.isDisposed()).isFalse();
    }

    @Test
    void badArgumentsAreRefused() {
        assertThatIllegalArgumentException().isThrownBy(() -> RdmaLoopResources.create(""));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> RdmaLoopResources.create("x", 0, true, new RdmaIoHandlerConfig()));
    }
}
