package dev.nettyrdma;

import dev.nettyrdma.internal.memory.ArenaMemory;
import dev.nettyrdma.internal.memory.ForeignMemory;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/**
 * A shared arena whose segments an adapter can use without a copy. Write one as
 * {@code Unpooled.wrappedBuffer(segment.asByteBuffer())}; the parts that are used get registered on demand.
 *
 * <p>Segments of other arenas are copied, unless they are made known with {@link #register}.
 */
public final class RdmaArena implements Arena {
    private final ArenaMemory memory;

    /** Creates an arena that peers can reach only where it is exposed to them. */
    public RdmaArena() {
        this(false);
    }

    private RdmaArena(boolean remoteRead) {
        memory = new ArenaMemory(RdmaRuntime.get().knownMemory(), remoteRead);
    }

    /**
     * Creates an arena whose large segments the receiver pulls with RDMA READ. A peer can then read more than was sent
     * to it: use it only if every peer may see all that the arena holds.
     */
    public static RdmaArena remotelyReadable() {
        return new RdmaArena(true);
    }

    /**
     * Lets adapters use a native segment of another arena. Close the handle before that arena.
     *
     * @throws IllegalArgumentException if the segment is on the heap, null, empty, or overlaps one already known
     */
    public static Handle register(MemorySegment segment) {
        return new Handle(new ForeignMemory(RdmaRuntime.get().knownMemory(), segment, false));
    }

    /** Like {@link #register}, and peers may read the segment as they may a {@link #remotelyReadable()} arena. */
    public static Handle registerRemotelyReadable(MemorySegment segment) {
        return new Handle(new ForeignMemory(RdmaRuntime.get().knownMemory(), segment, true));
    }

    /** Returns zeroed memory. */
    @Override
    public MemorySegment allocate(long byteSize, long byteAlignment) {
        return memory.allocate(byteSize, byteAlignment);
    }

    /** Maps a whole file; see {@link #map(Path, MapMode, long, long)}. */
    public MemorySegment map(Path file, MapMode mode) throws IOException {
        return map(file, mode, 0, Files.size(file));
    }

    /**
     * Maps part of a file, which must not shrink while it is mapped.
     *
     * @param mode {@link MapMode#READ_ONLY} or {@link MapMode#READ_WRITE}
     * @throws IOException if the file cannot be opened, or ends before the part does
     */
    public MemorySegment map(Path file, MapMode mode, long offset, long byteSize) throws IOException {
        boolean writable = Objects.requireNonNull(mode, "mode").equals(MapMode.READ_WRITE);
        if (!writable && !mode.equals(MapMode.READ_ONLY)) {
            throw new IllegalArgumentException("mode: " + mode + " (expected: READ_ONLY or READ_WRITE)");
        }
        return memory.map(file, writable, offset, byteSize);
    }

    @Override
    public MemorySegment.Scope scope() {
        return memory.scope();
    }

    /**
     * Ends Java's access to the segments and revokes what was exposed of them. It does not wait: the memory is unmapped
     * when the transfers in flight have finished.
     *
     * @throws IllegalStateException if the arena is already closed, or a native call is using one of its segments
     */
    @Override
    public void close() {
        memory.close();
    }

    /** Keeps a segment of another arena usable by adapters. Thread-safe; closing may be repeated. */
    public static final class Handle implements AutoCloseable {
        private final ForeignMemory memory;

        private Handle(ForeignMemory memory) {
            this.memory = memory;
        }

        /**
         * Revokes what was exposed of the segment, without waiting.
         *
         * @return a future that is complete if the segment may be freed now, and otherwise completes in the common pool
         */
        public CompletableFuture<Void> closeAsync() {
            return memory.closeAsync();
        }

        /**
         * Like {@link #closeAsync()}, but returns only once the segment may be freed.
         *
         * @throws io.netty.util.concurrent.BlockingOperationException on an event loop, if it would have to wait
         */
        @Override
        public void close() {
            memory.close();
        }
    }
}
