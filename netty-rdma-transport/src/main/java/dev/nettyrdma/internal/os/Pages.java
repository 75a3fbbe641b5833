package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;

/** Memory straight from the kernel. */
public final class Pages {
    public static final int PAGE_BYTES =
            (int) CFunction.call(LibC.getpagesize$address()).value();

    private static final AtomicLong MAPPED_BYTES = new AtomicLong();

    private Pages() {}

    /** Returns what is mapped through this package. The JVM's own counts of direct memory leave it out. */
    public static long mappedBytes() {
        return MAPPED_BYTES.get();
    }

    public static long roundUp(long bytes) {
        return (bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
    }

    public static long roundDown(long bytes) {
        return bytes & -PAGE_BYTES;
    }

    /** Returns the address of zeroed, page-aligned, private memory. */
    public static long map(long bytes) throws IOException {
        return mmap(bytes, true, LibC.MAP_PRIVATE() | LibC.MAP_ANONYMOUS(), -1, 0);
    }

    /** Maps part of an existing file, shared. {@code offset} is a multiple of the page size. */
    public static long mapFile(Path file, long offset, long bytes, boolean writable) throws IOException {
        int fd;
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(file.toAbsolutePath().toString()).address();
            int flags = LibC.O_CLOEXEC() | (writable ? LibC.O_RDWR() : LibC.O_RDONLY());
            fd = CFunction.call(LibC.open.address(), name, flags).orThrow("open(" + file + ")");
        }
        try {
            // Touching a page beyond the end would raise SIGBUS.
            long sizeBytes = Descriptors.sizeBytes(fd);
            if (offset < 0 || bytes > sizeBytes - offset) {
                throw new IOException(
                        "cannot map " + bytes + " bytes at " + offset + " of " + file + ", which has " + sizeBytes);
            }
            return mmap(bytes, writable, LibC.MAP_SHARED(), fd, offset);
        } finally {
            Descriptors.close(fd);
        }
    }

    public static void unmap(long address, long bytes) {
        try {
            CFunction.call(LibC.munmap$address(), address, bytes).orThrow("munmap");
            MAPPED_BYTES.addAndGet(-roundUp(bytes));
        } catch (ErrnoException e) {
            // At vm.max_map_count the kernel cannot split a mapping. Callers are cleaning up, and must go on.
            System.getLogger(Pages.class.getName()).log(Level.WARNING, bytes + " bytes stay mapped: " + e.getMessage());
        }
    }

    static long mmap(long bytes, boolean writable, int flags, int fd, long offset) throws ErrnoException {
        int protection = LibC.PROT_READ() | (writable ? LibC.PROT_WRITE() : 0);
        long address = CFunction.call(LibC.mmap$address(), 0, bytes, protection, flags, fd, offset)
                .longOrThrow("mmap of " + bytes + " bytes");
        MAPPED_BYTES.addAndGet(roundUp(bytes));
        return address;
    }
}
