package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** A client that keeps a checked echo going through both loops of a rig while other connections suffer. */
public final class Bystander {
    private static final int CHUNK_BYTES = 3001;

    private final Traffic traffic = new Traffic(99);
    private final Checker echoed = new Checker(traffic);
    private final AtomicLong written = new AtomicLong();
    private final RdmaSocketChannel channel;
    private final Lane lane;

    public Bystander(Rig rig, Lane lane) throws InterruptedException {
        this(rig.pair(new ChannelInboundHandlerAdapter(), new Echo()).client(), lane);
    }

    /** The channel's peer echoes. */
    public Bystander(RdmaSocketChannel channel, Lane lane) {
        this.channel = channel;
        this.lane = lane;
        channel.pipeline().addLast(echoed);
        Future<?> trickle = channel.eventLoop().scheduleWithFixedDelay(this::write, 0, 5, TimeUnit.MILLISECONDS);
        channel.closeFuture().addListener(_ -> trickle.cancel(false));
    }

    /** Fails unless bytes written from now on come back, and the connection has never left its lane. */
    public void check() throws Exception {
        echoed.awaitBytes(written.get() + 1);
        assertThat(echoed.ended).as("the bystander's input").isNotDone();
        assertThat(channel.lane()).isEqualTo(lane);
        assertThat(echoed.switches).isEmpty();
    }

    private void write() {
        channel.writeAndFlush(traffic.buffer(channel.alloc(), written.getAndAdd(CHUNK_BYTES), CHUNK_BYTES));
    }
}
