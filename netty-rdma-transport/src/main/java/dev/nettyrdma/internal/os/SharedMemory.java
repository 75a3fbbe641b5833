package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.libc.statfs;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Memory files whose size is sealed, so that the other process cannot make an access raise SIGBUS. */
public final class SharedMemory {
    private static final int SEALS = LibC.F_SEAL_SHRINK() | LibC.F_SEAL_GROW() | LibC.F_SEAL_SEAL();

    private SharedMemory() {}

    /** Returns the descriptor of a new, zeroed file. */
    public static int createSealed(String name, long bytes) throws IOException {
        int fd;
        try (Arena arena = Arena.ofConfined()) {
            long flags = LibC.MFD_CLOEXEC() | LibC.MFD_ALLOW_SEALING();
            fd = CFunction.call(
                            LibC.memfd_create$address(),
                            arena.allocateFrom(name).address(),
                            flags)
                    .orThrow("memfd_create");
        }
        try {
            CFunction.call(LibC.ftruncate$address(), fd, bytes).orThrow("ftruncate");
            Descriptors.fcntl(fd, LibC.F_ADD_SEALS(), SEALS).orThrow("fcntl(F_ADD_SEALS)");
            return fd;
        } catch (IOException e) {
            close(fd);
            throw e;
        }
    }

    /** Refuses an untrusted descriptor unless it is what {@link #createSealed} makes. */
    public static void requireSealed(int fd, long bytes) throws IOException {
        int seals = Descriptors.fcntl(fd, LibC.F_GET_SEALS(), 0).orThrow("fcntl(F_GET_SEALS)");
        if ((seals & SEALS) != SEALS) {
            throw new IOException("the shared memory is not sealed against resizing");
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment fileSystem = statfs.allocate(arena);
            CFunction.call(LibC.fstatfs$address(), fd, fileSystem.address()).orThrow("fstatfs");
            // Huge pages can be sealed too, but raise SIGBUS when their pool is empty.
            if (statfs.f_type(fileSystem) != LibC.TMPFS_MAGIC()) {
                throw new IOException("the shared memory is not made of ordinary pages");
            }
        }
        long actualBytes = Descriptors.sizeBytes(fd);
        if (actualBytes != bytes) {
            throw new IOException("the shared memory has " + actualBytes + " bytes, not " + bytes);
        }
    }

    /** Maps the file for reading and writing. The mapping outlives the descriptor. */
    public static long map(int fd, long bytes) throws IOException {
        return Pages.mmap(bytes, true, LibC.MAP_SHARED(), fd, 0);
    }

    public static void unmap(long address, long bytes) {
        Pages.unmap(address, bytes);
    }

    /** Gives whole pages back to the kernel, for every process that maps them, if the kernel allows it. */
    public static void discard(long address, long bytes) {
        CFunction.call(LibC.madvise$address(), address, bytes, LibC.MADV_REMOVE());
    }

    public static void close(int fd) {
        Descriptors.close(fd);
    }
}
