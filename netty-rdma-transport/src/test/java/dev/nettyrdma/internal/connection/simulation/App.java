package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.connection.Endpoint;
import dev.nettyrdma.internal.link.ByteStream.Input;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayList;
import java.util.List;

/** An application that writes, pauses, switches, changes loops and ends as chance has it, and checks all that it reads. */
final class App implements StreamListener, World.Actor {
    /** So long that a close which has to wait for it shows as a hang. */
    private static final long LINGER_NS = 1_000_000_000_000_000L;

    final Endpoint endpoint;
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
    private final ChannelOutboundBuffer outbound = channel.unsafe().outboundBuffer();
    private final int receiveBits;
    private final int pace;
    private int actionsLeft;
    private long writtenBytes;
    private boolean started;
    private boolean attached;
    private boolean active;
    private boolean paused;
    private boolean outputEnded;
    private boolean writeFailed;

    App(World world, Endpoint endpoint, List<FakeLoop> loops, ByteBufAllocator registered, Traffic out, Traffic in) {
        this.world = world;
        this.endpoint = endpoint;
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
        return failure != null || writeFailed || (outputEnded ? sawEnd : outbound.isEmpty());
    }

    @Override
    public void step() {
        if (!world.oneIn(attached ? pace : 10)) {
            return;
        }
        if (!attached) {
            attached = true;
            loop = loops.get(world.random.nextInt(loops.size()));
            loop.run(() -> endpoint.attach(loop.loop, this));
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
        if (choice < 240) {
            write();
        } else if (choice < 290) {
            pause(!paused);
        } else if (choice < 320) {
            endpoint.switchLane(List.of(Lane.RC, Lane.SRD, Lane.TCP).get(world.random.nextInt(3)), promise());
        } else if (choice < 380) {
            remote.act();
        } else if (choice < 393 && mayMove) {
            attached = false;
            endpoint.detach();
        } else if (choice < 396) {
            shutdownOutput();
        } else if (choice < 399) {
            close();
        } else if (world.oneIn(2)) {
            aborted = true;
            closing = true;
            endpoint.close(0, this::onClosed);
        }
    }

    /** User code is called back in the middle of things, and may do anything there. */
    private void maybeActInCallback() {
        if (actionsLeft > 0 && !closing && attached && world.oneIn(12)) {
            actionsLeft--;
            actByChance(false);
        }
    }

    private void write() {
        if (outputEnded || writeFailed) {
            return;
        }
        int length = world.size(15) - 1;
        ByteBuf buffer = world.oneIn(3)
                ? registered.directBuffer(length)
                : Unpooled.wrappedBuffer(new byte[length]).clear();
        out.fill(buffer, writtenBytes, length);
        writtenBytes += length;
        long end = writtenBytes;
        ChannelPromise promise = promise().addListener(result -> {
            if (result.isSuccess()) {
                if (promisedBytes != end - length) {
                    remote.violations.add("a write succeeded out of order, or after one that failed");
                }
                promisedBytes = end;
            }
            maybeActInCallback();
        });
        if (length > 0 && outbound.isEmpty() && world.oneIn(2)) {
            // Only a write with a void promise may coalesce. Its promise here stands for the call having returned.
            if (endpoint.flush(buffer, world.oneIn(2) ? promise : channel.voidPromise())) {
                promise.trySuccess();
                return;
            }
        }
        outbound.addMessage(buffer, length, promise);
        outbound.addFlush();
        endpoint.flush(outbound);
    }

    ChannelPromise promise() {
        promises.add(channel.newPromise());
        return promises.getLast();
    }

    private void pause(boolean pause) {
        paused = pause;
        endpoint.readInterestChanged();
    }

    private void shutdownOutput() {
        if (!outputEnded) {
            outputEnded = true;
            endpoint.shutdownOutput(this::failWrites);
        }
    }

    private void close() {
        closing = true;
        endpoint.close(LINGER_NS, this::onClosed);
    }

    private void onClosed() {
        closed = true;
        failWrites();
    }

    private void failWrites() {
        while (!outbound.isEmpty()) {
            outbound.remove(new ClosedChannelException());
        }
    }

    @Override
    public boolean wantsToRead() {
        return active && !paused && !closing;
    }

    @Override
    public ByteBuf allocate() {
        return Unpooled.wrappedBuffer(new byte[16 + world.size(receiveBits)]).clear();
    }

    @Override
    public void onSettled(IOException cause) {
        active = true;
        failure = cause;
    }

    @Override
    public void onReadable() {
        for (int left = world.size(4); left > 0 && !closing && (!paused || endpoint.mustDrain()); left--) {
            ByteBuf buffer = endpoint.read();
            if (buffer == null) {
                break;
            }
            if (checking) {
                in.check(buffer, readBytes);
            }
            readBytes += buffer.readableBytes();
            buffer.release();
            maybeActInCallback();
        }
        if (!closing) {
            sawEnd |= endpoint.input() == Input.ENDED;
            failure = endpoint.input() == Input.FAILED ? endpoint.failure() : failure;
        }
    }

    @Override
    public void onWriteFailed(Throwable cause) {
        writeFailed = true;
        failWrites();
        onReadable();
    }

    @Override
    public void onEvent(Object event) {
        switches.add((LaneSwitchEvent) event);
        maybeActInCallback();
    }
}
