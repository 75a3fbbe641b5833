package dev.nettyrdma.examples.shuffle;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.examples.net.Progress;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.stream.IntStream;

/** Takes the server's token and index, then reads blocks into memory of its own, a few at a time, and checks them. */
final class BlockFetcher extends ChannelInboundHandlerAdapter {
    private static final int IN_FLIGHT = 4;

    final Progress<String> progress = new Progress<>();

    private final RdmaArena arena;
    private final Queue<Integer> wanted;
    private int blocks;
    private int fetchedBlocks;
    private long fetchedBytes;

    /** With no blocks named, it fetches all. */
    BlockFetcher(RdmaArena arena, List<Integer> blocks) {
        this.arena = arena;
        wanted = new ArrayDeque<>(blocks);
    }

    static RdmaSocketChannel rdma(Channel channel) {
        if (channel instanceof RdmaSocketChannel rdma) {
            return rdma;
        }
        throw new UnsupportedOperationException("one-sided reads need --transport rdma");
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        rdma(ctx.channel());
        int maxBytes = 64 + Index.MAX_BLOCKS * Integer.BYTES;
        ctx.pipeline().addFirst(new LengthFieldBasedFrameDecoder(maxBytes, 0, Integer.BYTES, 0, Integer.BYTES));
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object frame) throws IOException {
        ByteBuf message = (ByteBuf) frame;
        try {
            RegionToken file = RegionToken.readFrom(message);
            start(rdma(ctx.channel()), file, Index.readFrom(message, file.length()));
        } finally {
            message.release();
        }
    }

    private void start(RdmaSocketChannel channel, RegionToken file, Index index) throws IOException {
        int count = index.checksums().size();
        for (int block : wanted) {
            if (block < 0 || block >= count) {
                throw new IOException("there is no block " + block + "; the file has " + count + ", counted from 0");
            }
        }
        if (wanted.isEmpty()) {
            IntStream.range(0, count).forEach(wanted::add);
        }
        blocks = wanted.size();
        for (int i = 0; i < IN_FLIGHT; i++) {
            fetchNext(channel, file, index, arena.allocate(index.blockBytes()));
        }
    }

    private void fetchNext(RdmaSocketChannel channel, RegionToken file, Index index, MemorySegment room) {
        Integer block = wanted.poll();
        if (block == null) {
            if (fetchedBlocks == blocks) {
                progress.finish("fetched and verified " + blocks + " blocks, " + fetchedBytes + " bytes");
            }
            return;
        }
        long offset = (long) block * index.blockBytes();
        MemorySegment bytes = room.asSlice(0, Math.min(index.blockBytes(), file.length() - offset));
        channel.readRemote(file, offset, bytes).addListener(read -> {
            if (!read.isSuccess()) {
                progress.fail(read.cause());
            } else if (Index.checksum(bytes) != index.checksums().get(block)) {
                progress.fail(new IOException("block " + block + " has the wrong checksum; was the file changed?"));
            } else {
                fetchedBlocks++;
                fetchedBytes += bytes.byteSize();
                progress.advance();
                fetchNext(channel, file, index, room);
            }
        });
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        progress.fail(new IOException("the server closed the connection"));
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        progress.fail(cause);
    }
}
