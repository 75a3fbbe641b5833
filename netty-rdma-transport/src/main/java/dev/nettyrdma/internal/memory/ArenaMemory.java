package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.os.Pages;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Implements RdmaArena. A JDK arena that owns no memory lends its scope to the segments, so closing it revokes
 * Java's access; the mappings themselves go when their regions do. Thread-safe.
 */
public final class ArenaMemory {
    private static final long FIRST_CHUNK_BYTES = 64 << 10;
    private static final long LARGEST_CHUNK_BYTES = 4 << 20;

    /** More than any address space holds, and small enough that rounding cannot overflow. */
    private static final long IMPOSSIBLE_BYTES = 1L << 60;

    private final RegistrationCache cache;
    private final boolean remoteRead;
    private final Arena lifetime = Arena.ofShared();
    private final List<Region> regions = new ArrayList<>();

    // Small segments share a chunk, and with it a mapping and a registration.
    private long chunkBytes = FIRST_CHUNK_BYTES;
    private long chunkNext;
    private long chunkEnd;

    public ArenaMemory(KnownMemory known, boolean remoteRead) {
        this(known.cache(), remoteRead);
    }

    ArenaMemory(RegistrationCache cache, boolean remoteRead) {
        this.cache = cache;
        this.remoteRead = remoteRead;
    }

    public MemorySegment.Scope scope() {
        return lifetime.scope();
    }

    public synchronized MemorySegment allocate(long bytes, long alignment) {
        if (bytes < 0) {
            throw new IllegalArgumentException("byteSize: " + bytes + " (expected: >= 0)");
        }
        if (alignment <= 0 || Long.bitCount(alignment) != 1) {
            throw new IllegalArgumentException("byteAlignment: " + alignment + " (expected: a power of two)");
        }
        checkOpen();
        if (bytes > IMPOSSIBLE_BYTES || alignment > IMPOSSIBLE_BYTES) {
            throw new OutOfMemoryError("cannot allocate " + bytes + " bytes aligned to " + alignment);
        }
        long paddedBytes = bytes + Math.max(alignment - Pages.PAGE_BYTES, 0);
        if (paddedBytes > chunkBytes / 4) {
            return segment(alignUp(mapAnonymous(Pages.roundUp(paddedBytes)), alignment), bytes);
        }
        if (alignUp(chunkNext, alignment) + bytes > chunkEnd || chunkEnd == 0) {
            chunkNext = mapAnonymous(chunkBytes);
            chunkEnd = chunkNext + chunkBytes;
            chunkBytes = Math.min(chunkBytes * 2, LARGEST_CHUNK_BYTES);
        }
        long address = alignUp(chunkNext, alignment);
        chunkNext = address + bytes;
        return segment(address, bytes);
    }

    public synchronized MemorySegment map(Path file, boolean writable, long offset, long bytes) throws IOException {
        if (offset < 0 || bytes < 0) {
            throw new IllegalArgumentException("offset: " + offset + ", byteSize: " + bytes + " (expected: >= 0)");
        }
        if (!file.getFileSystem().equals(FileSystems.getDefault())) {
            throw new IllegalArgumentException("cannot map " + file.toUri() + "; copy it to the default file system");
        }
        checkOpen();
        long fileBytes = Files.size(file);
        if (!Files.isRegularFile(file)) {
            throw new IOException("cannot map " + file + ", which is not a regular file");
        }
        if (bytes > fileBytes - offset) {
            throw new IOException("cannot map %d bytes at offset %d of %s, which has %d; extend the file first"
                    .formatted(bytes, offset, file, fileBytes));
        }
        if (bytes == 0) {
            return writable ? segment(0, 0) : segment(0, 0).asReadOnly();
        }
        long leadBytes = offset - Pages.roundDown(offset);
        long base = Pages.mapFile(file, offset - leadBytes, leadBytes + bytes, writable);
        // Only what was asked for becomes known, so no key covers the file's neighbouring bytes.
        MemorySegment memory = Mem.segment(base + leadBytes, bytes);
        memory = writable ? memory : memory.asReadOnly();
        adopt(memory, () -> Pages.unmap(base, leadBytes + bytes));
        return memory.reinterpret(lifetime, null);
    }

    public void close() {
        List<Region> all;
        synchronized (this) {
            lifetime.close();
            all = List.copyOf(regions);
            regions.clear();
        }
        all.forEach(Region::close);
    }

    private long mapAnonymous(long bytes) {
        long address;
        try {
            address = Pages.map(bytes);
        } catch (IOException e) {
            OutOfMemoryError error = new OutOfMemoryError("cannot allocate " + bytes + " bytes: " + e.getMessage());
            error.initCause(e);
            throw error;
        }
        adopt(Mem.segment(address, bytes), () -> Pages.unmap(address, bytes));
        return address;
    }

    private void adopt(MemorySegment memory, Runnable unmap) {
        regions.add(Region.open(cache, Region.Kind.CACHED, memory, remoteRead, unmap));
    }

    private MemorySegment segment(long address, long bytes) {
        return MemorySegment.ofAddress(address).reinterpret(bytes, lifetime, null);
    }

    private void checkOpen() {
        if (!scope().isAlive()) {
            throw new IllegalStateException("the arena is closed");
        }
    }

    private static long alignUp(long address, long alignment) {
        return (address + alignment - 1) & -alignment;
    }
}
