package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelPromise;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayList;
import java.util.List;

/** An application that writes, pauses, switches, changes loops and ends as chance has it, and checks all that it reads. */
final class App implements StreamListener, World.Actor {
    /** So long that a close which has to wait for it shows as a hang. */
    private static final int LINGER_SECONDS = 1_000_000;

    final Connection connection;
    final List<ChannelPromise> promises = new ArrayList<>();
    final List<LaneSwitchEvent> switches = new ArrayList<>();
    final Remote remote;
    App other;
    FakeLoop loop;
    /** Whether bytes are checked; they are not when the peer's frames are being damaged. */
    boolean checking = true;

    long readBytes;
    long promisedBytes;
    boolean sawEnd;
    boolean closed;
    boolean closing;
    boolean aborted;
    IOException failure;

    private final World world;
    private final List<FakeLoop> loops;
    private final ByteBufAllocator registered;
    private final Traffic out;
    private final Traffic in;
    private final EmbeddedChannel channel = new EmbeddedChannel();
    private final WriteQueue writes = new WriteQueue(channel, channel.unsafe());
    private final int receiveBits;
    private final int pace;
    private int actionsLeft;
    private int observedWrites;
    private int succeededWrites;
    private long writtenBytes;
    private boolean started;
    private boolean attached;
    private boolean active;
    private boolean paused;
    private boolean outputEnded;
    private boolean writeFailed;

    App(
            World world,
            Connection connection,
            List<FakeLoop> loops,
            ByteBufAllocator registered,
            Traffic out,
            Traffic in) {
        this.world = world;
        this.connection = connection;
        this.loops = loops;
        this.registered = registered;
        this.out = out;
        this.in = in;
        receiveBits = 8 + world.random.nextInt(8);
        actionsLeft = world.oneIn(4) ? world.size(3) : 10 + world.size(7);
        pace = 1 + world.size(5);
        remote = new Remote(world, this);
        world.actors.add(this);
    }

    /** The connection may now be taken onto a loop. */
    void start() {
        started = true;
    }

    @Override
    public boolean hasWork() {
        return started && !closing && (!attached || (active && (actionsLeft > 0 || paused || wantsToEnd())));
    }

    /** With nothing left to do, it shuts its output down once all is written, and closes once all is read. */
    private boolean wantsToEnd() {
        return failure != null || writeFailed || (outputEnded ? sawEnd : writes.isEmpty());
    }

    @Override
    public void step() {
        if (!world.oneIn(attached ? pace : 10)) {
            return;
        }
        if (!attached) {
            attached = true;
            loop = loops.get(world.random.nextInt(loops.size()));
            loop.run(() -> connection.attach(loop.loop, this, writes));
        } else {
            loop.run(this::act);
        }
    }

    private void act() {
        if (actionsLeft > 0 && failure == null && !writeFailed) {
            actionsLeft--;
            actByChance(true);
        } else if (paused) {
            pause(false);
        } else if (outputEnded || failure != null || writeFailed || world.oneIn(3)) {
            close();
        } else {
            shutdownOutput();
        }
    }

    private void actByChance(boolean mayMove) {
        int choice = world.random.nextInt(400);
        if (choice < 5) {
            writeBurst();
        } else if (choice < 240) {
            write(world.size(15) - 1, !world.oneIn(4));
        } else if (choice < 290) {
            pause(!paused);
        } else if (choice < 320) {
            connection.switchLane(List.of(Lane.RC, Lane.SRD, Lane.TCP).get(world.random.nextInt(3)), promise());
        } else if (choice < 380) {
            remote.act();
        } else if (choice < 393 && mayMove) {
            attached = false;
            connection.detach();
        } else if (choice < 396) {
            shutdownOutput();
        } else if (choice < 399) {
            close();
        } else if (world.oneIn(2)) {
            aborted = true;
            closing = true;
            connection.abort(true);
            onClosed();
        }
    }

    /** User code is called back in the middle of things, and may do anything there. */
    private void maybeActInCallback() {
        if (actionsLeft > 0 && !closing && attached && world.oneIn(12)) {
            actionsLeft--;
            actByChance(false);
        }
    }

    private void write(int length, boolean observed) {
        if (outputEnded || writeFailed) {
            return;
        }
        ByteBuf buffer = (world.oneIn(3) ? registered : ByteBufAllocator.DEFAULT).directBuffer(length);
        out.fill(buffer, writtenBytes, length);
        writtenBytes += length;
        long end = writtenBytes;
        if (!observed) {
            flush(buffer, channel.voidPromise());
            // With no promise, all that is known is that the write has left the queue.
            promisedBytes = writes.isEmpty() && !writeFailed && !outputEnded && !closing ? end : promisedBytes;
            return;
        }
        int number = observedWrites++;
        flush(buffer, promise().addListener(result -> {
            if (result.isSuccess()) {
                if (succeededWrites++ != number) {
                    remote.violations.add("a write succeeded out of order, or after one that failed");
                }
                promisedBytes = Math.max(promisedBytes, end);
            }
            maybeActInCallback();
        }));
    }

    private void flush(ByteBuf buffer, ChannelPromise promise) {
        writes.add(buffer, promise);
        if (!writes.flushSlot()) {
            channel.unsafe().outboundBuffer().addFlush();
        }
        connection.flush();
        writes.spillIfFlushed();
    }

    /** So many flushes in one turn that the later ones are coalesced. */
    private void writeBurst() {
        for (int left = 100; left > 0 && !closing; left--) {
            write(world.size(7), world.oneIn(10));
        }
    }

    ChannelPromise promise() {
        promises.add(channel.newPromise());
        return promises.getLast();
    }

    private void pause(boolean pause) {
        paused = pause;
        connection.readInterestChanged();
    }

    private void shutdownOutput() {
        connection.finishWrites();
        if (!outputEnded && !closing) {
            outputEnded = true;
            connection.afterWrites(this::failWrites);
        }
    }

    private void close() {
        connection.finishWrites();
        if (closing) {
            return;
        }
        closing = true;
        if (connection.mustLinger(LINGER_SECONDS)) {
            connection.close(LINGER_SECONDS, this::onClosed);
            connection.afterWrites(this::failWrites);
        } else {
            connection.abort(false);
            onClosed();
        }
    }

    private void onClosed() {
        closed = true;
        failWrites();
    }

    private void failWrites() {
        writes.spill();
        writes.failAll(new ClosedChannelException(), new ClosedChannelException());
    }

    @Override
    public boolean wantsToRead() {
        return active && !paused && !closing && !sawEnd && failure == null;
    }

    @Override
    public ByteBuf newReceiveBuffer(boolean first) {
        return world.oneIn(4) ? null : allocate();
    }

    private ByteBuf allocate() {
        return Unpooled.wrappedBuffer(new byte[16 + world.size(receiveBits)]).clear();
    }

    @Override
    public void onSetupDone(IOException cause) {
        if (!active) {
            active = true;
            failure = cause;
        }
    }

    @Override
    public void onReadable() {
        for (int left = world.size(4); mayRead() && (left-- > 0 || connection.isHungUp()); ) {
            ByteBuf buffer = connection.pollBuffer();
            if (buffer == null) {
                buffer = allocate();
                try {
                    sawEnd = connection.read(buffer) < 0;
                } catch (IOException e) {
                    failure = e;
                }
            }
            if (checking) {
                in.check(buffer, readBytes);
            }
            readBytes += buffer.readableBytes();
            buffer.release();
            maybeActInCallback();
        }
    }

    private boolean mayRead() {
        return !closing && !sawEnd && failure == null && connection.isReadable() && (!paused || connection.isHungUp());
    }

    @Override
    public void onWriteFailed(Throwable cause) {
        onReadable();
        writeFailed = true;
        failWrites();
    }

    @Override
    public void onEvent(Object event) {
        switches.add((LaneSwitchEvent) event);
        maybeActInCallback();
    }
}
