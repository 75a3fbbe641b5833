package dev.nettyrdma.testing;

import dev.nettyrdma.LaneSwitchEvent;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/** Checks what a channel reads against a {@link Traffic}, and records how it ends. */
public final class Checker extends ChannelInboundHandlerAdapter {
    /** The byte count at a clean end of input. It fails on a wrong byte, or an exception in the pipeline. */
    public final CompletableFuture<Long> ended = new CompletableFuture<>();

    public final List<LaneSwitchEvent> switches = new CopyOnWriteArrayList<>();

    private final Traffic traffic;
    private final List<ByteBuf> kept = new ArrayList<>();
    private boolean keep;
    private long pauseAtBytes = Long.MAX_VALUE;
    private long checkedBytes;
    private volatile long bytes;

    public Checker(Traffic traffic) {
        this.traffic = traffic;
    }

    /** Keeps every buffer, unread, until the input ends. */
    public Checker keepingEverything() {
        keep = true;
        return this;
    }

    /** Turns auto-read off, once, when that many bytes have come. */
    public Checker pausingAt(long count) {
        pauseAtBytes = count;
        return this;
    }

    public long bytes() {
        return bytes;
    }

    /** Waits until at least that many bytes have come, and fails at once if a wrong one has. */
    public void awaitBytes(long count) throws Exception {
        Await.until(count + " bytes have come", () -> bytes >= count || ended.isDone());
        if (ended.isDone() && Await.result(ended) < count) {
            throw new AssertionError("the input ended after " + bytes + " of " + count + " bytes");
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        ByteBuf buffer = (ByteBuf) message;
        long total = bytes + buffer.readableBytes();
        kept.add(buffer);
        if (!keep) {
            checkKept();
        }
        if (total >= pauseAtBytes) {
            pauseAtBytes = Long.MAX_VALUE;
            ctx.channel().config().setAutoRead(false);
        }
        bytes = total;
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof LaneSwitchEvent change) {
            switches.add(change);
        } else if (event == ChannelInputShutdownReadComplete.INSTANCE) {
            end();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        end();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        checkKept();
        ended.completeExceptionally(cause);
    }

    private void end() {
        checkKept();
        ended.complete(bytes);
    }

    private void checkKept() {
        for (ByteBuf buffer : kept) {
            try {
                traffic.check(buffer, checkedBytes);
            } catch (AssertionError e) {
                ended.completeExceptionally(e);
            }
            checkedBytes += buffer.readableBytes();
            buffer.release();
        }
        kept.clear();
    }
}
