package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.onesided.Request;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.upgrade.UpgradableStream;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.SocketChannel;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A {@link SocketChannel} whose bytes travel on the best {@link Lane} that both ends have, and move to another if that
 * one fails. It needs an event loop of {@link RdmaIoHandler}. All methods declared here are thread-safe.
 */
public final class RdmaSocketChannel extends AbstractRdmaStreamChannel implements SocketChannel {
    /** Creates an unconnected channel. */
    public RdmaSocketChannel() {
        this(newSocket());
    }

    RdmaSocketChannel(NativeSocket unconnected) {
        super(null, unconnected, new Settings());
    }

    RdmaSocketChannel(
            RdmaServerSocketChannel parent,
            NativeSocket socket,
            Settings settings,
            ByteStream stream,
            @Nullable InetSocketAddress local,
            InetSocketAddress remote) {
        super(parent, socket, settings);
        adopt(stream, local, remote);
    }

    @Override
    public @Nullable ServerSocketChannel parent() {
        return (ServerSocketChannel) super.parent();
    }

    /** Returns the lane that carries the stream now, or last did. Before the first lane is built it is TCP, or with {@code peers=auto} PLAIN. */
    public Lane lane() {
        ByteStream current = stream;
        return current == null ? Lane.TCP : current.lane();
    }

    /**
     * Returns facts about the current lane for people to read, such as {@code device}, {@code udpSourcePort} and {@code
     * udpSourcePortSetBy}.
     */
    public Map<String, String> laneDetails() {
        Connection connection = connection();
        return connection != null ? connection.laneDetails() : Map.of();
    }

    /** Returns why each lane that was tried, or that has failed, is not in use; with {@code peers=auto}, also why the connection is still PLAIN. */
    public Map<Lane, String> laneRefusals() {
        return switch (stream) {
            case Connection connection -> connection.laneRefusals();
            case UpgradableStream upgradable -> upgradable.laneRefusals();
            case null, default -> Map.of();
        };
    }

    /**
     * Moves the stream to a lane that both ends allow, where it stays until that lane fails or another is asked for. If
     * the lane cannot be built, the future fails and the stream goes on as it was.
     */
    public ChannelFuture switchLane(Lane lane) {
        if (lane == Lane.PLAIN) {
            return newFailedFuture(new IllegalArgumentException("a connection cannot move to PLAIN"));
        }
        ChannelPromise promise = newPromise();
        withConnection(connection -> connection.switchLane(lane, promise), promise::tryFailure);
        return promise;
    }

    /**
     * Lets this channel's peer read or write memory without any handler here taking part. An adapter serves the memory
     * directly if it comes from an {@link RdmaArena} or an {@link RdmaByteBufAllocator}; otherwise the loop copies it.
     * On a channel that is not active, the region is revoked from the start.
     *
     * @throws IllegalArgumentException if the segment is on the heap, null, closed or confined, or is read-only and
     *     {@code access} allows writing
     * @throws UnsupportedOperationException on the lane PLAIN, unless the ends may yet find each other; if they then do
     *     not, the region is revoked
     */
    public ExposedRegion expose(MemorySegment memory, RegionAccess access) {
        return RemoteMemory.expose(this, memory, access);
    }

    /**
     * Fills {@code destination} from the peer's region, starting {@code offset} bytes into it. Reads and writes are not
     * ordered, with each other or with the stream, except by their futures and by {@link #fence()}.
     */
    public ChannelFuture readRemote(RegionToken region, long offset, MemorySegment destination) {
        return RemoteMemory.transfer(this, Request.Kind.READ, region, offset, destination);
    }

    /**
     * Copies {@code source} into the peer's region, starting {@code offset} bytes into it. The peer finds the bytes
     * there when it reads a message that was written after the future completed.
     */
    public ChannelFuture writeRemote(RegionToken region, long offset, MemorySegment source) {
        return RemoteMemory.transfer(this, Request.Kind.WRITE, region, offset, source);
    }

    /**
     * Completes when all earlier remote reads and writes have ended, well or not. Later ones start only then. On a
     * connection that has already ended it fails at once, and says nothing about them.
     */
    public ChannelFuture fence() {
        return RemoteMemory.fence(this);
    }

    /** Throws if the connection is PLAIN, and is not expected to leave that lane. */
    void requireProtocol() {
        if (stream instanceof UpgradableStream upgradable) {
            if (upgradable.refusesCalls()) {
                throw upgradable.needsProtocol();
            }
        } else if (lane() == Lane.PLAIN) {
            throw needsProtocol();
        }
    }

    private static UnsupportedOperationException needsProtocol() {
        return new UnsupportedOperationException("the peer is an ordinary TCP program (lane PLAIN)");
    }

    /** As {@link #withStream}, but waits for an upgrade, and refuses a connection that stays PLAIN. */
    void withConnection(Consumer<Connection> action, Consumer<Throwable> refused) {
        withStream(
                open -> {
                    if (open instanceof Connection connection) {
                        action.accept(connection);
                    } else if (open instanceof UpgradableStream upgradable) {
                        upgradable.withConnection(action, refused);
                    } else {
                        refused.accept(needsProtocol());
                    }
                },
                refused);
    }
}
