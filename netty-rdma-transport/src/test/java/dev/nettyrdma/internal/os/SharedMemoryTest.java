package dev.nettyrdma.internal.os;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.memory.Mem;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SharedMemoryTest {
    private static final int BYTES = 1 << 16;
    private static final int AF_UNIX = 1;
    private static final int SOCK_STREAM = 1;

    private int[] sockets;
    private int fd;

    @BeforeEach
    void open() throws IOException {
        fd = SharedMemory.createSealed("shared-memory-test", BYTES);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment pair = arena.allocate(ValueLayout.JAVA_INT, 2);
            MemorySegment socketpair = Linker.nativeLinker().defaultLookup().findOrThrow("socketpair");
            CFunction.call(socketpair, AF_UNIX, SOCK_STREAM, 0, pair.address()).orThrow("socketpair");
            sockets = pair.toArray(ValueLayout.JAVA_INT);
        }
    }

    @AfterEach
    void close() {
        SharedMemory.close(fd);
        Descriptors.close(sockets[0]);
        Descriptors.close(sockets[1]);
    }

    @Test
    void passedDescriptorMapsTheSameMemory() throws IOException {
        byte[] message = new byte[3];
        assertEquals(-1, FdPassing.receive(sockets[1], message));
        FdPassing.send(sockets[0], new byte[] {1, 2, 3}, fd);
        int received = FdPassing.receive(sockets[1], message);
        assertArrayEquals(new byte[] {1, 2, 3}, message);
        SharedMemory.requireSealed(received, BYTES);

        long first = SharedMemory.map(fd, BYTES);
        long second = SharedMemory.map(received, BYTES);
        SharedMemory.close(received);
        Mem.putLong(first + 8, 42);
        assertEquals(42, Mem.getLong(second + 8));
        SharedMemory.unmap(first, BYTES);
        SharedMemory.unmap(second, BYTES);
    }

    @Test
    void descriptorWithAShortMessageIsClosed() throws IOException {
        FdPassing.send(sockets[0], new byte[2], fd);
        assertEquals(-1, FdPassing.receive(sockets[1], new byte[3]));
        try (var fds = Files.list(Path.of("/proc/self/fd"))) {
            assertEquals(1, fds.filter(SharedMemoryTest::isOurs).count());
        }
    }

    @Test
    void refusesWhatIsNotSealedAtTheRightSize() throws IOException {
        assertThrows(IOException.class, () -> SharedMemory.requireSealed(fd, BYTES * 2));
        assertThrows(IOException.class, () -> SharedMemory.requireSealed(sockets[0], 0));
        try (Arena arena = Arena.ofConfined()) {
            int unsealed = LibC.memfd_create(arena.allocateFrom("unsealed"), LibC.MFD_ALLOW_SEALING());
            IOException e = assertThrows(IOException.class, () -> SharedMemory.requireSealed(unsealed, 0));
            assertTrue(e.getMessage().contains("not sealed"), e.getMessage());
            Descriptors.close(unsealed);
        }
        assertEquals(
                LibC.EPERM(), CFunction.call(LibC.ftruncate$address(), fd, 1).errno());
    }

    @Test
    void mapsAFileButNotBeyondItsEnd(@TempDir Path directory) throws IOException {
        Path file = Files.write(directory.resolve("file"), new byte[] {7, 8});
        long address = Pages.mapFile(file, 0, 2, false);
        assertEquals(8, Mem.getByte(address + 1));
        Pages.unmap(address, 2);
        assertThrows(IOException.class, () -> Pages.mapFile(file, 0, 3, false));
        IOException e = assertThrows(IOException.class, () -> Pages.mapFile(directory.resolve("none"), 0, 1, false));
        assertTrue(e.getMessage().contains("(errno 2)"), e.getMessage());
    }

    private static boolean isOurs(Path link) {
        try {
            return Files.readSymbolicLink(link).toString().contains("shared-memory-test");
        } catch (IOException e) {
            return false;
        }
    }
}
