package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.libc.rlimit;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** How much memory the kernel lets this process pin. */
public final class MemoryLock {
    public static final long UNLIMITED = Long.MAX_VALUE;

    private static final int CAP_IPC_LOCK = 14;
    /** Null until /proc could be read, which takes a free descriptor. */
    private static volatile @Nullable Boolean exempt;

    private MemoryLock() {}

    /** Returns the soft RLIMIT_MEMLOCK, or {@link #UNLIMITED}. */
    public static long rlimitBytes() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment limit = rlimit.allocate(arena);
            int status = CFunction.call(LibC.getrlimit$address(), LibC.RLIMIT_MEMLOCK(), limit.address())
                    .intValue();
            return status != 0 || rlimit.rlim_cur(limit) < 0 ? UNLIMITED : rlimit.rlim_cur(limit);
        }
    }

    /** Returns the limit that applies: none with CAP_IPC_LOCK. */
    public static long limitBytes() {
        if (exempt == null) {
            exempt = holdsCapability();
        }
        return Boolean.TRUE.equals(exempt) ? UNLIMITED : rlimitBytes();
    }

    private static @Nullable Boolean holdsCapability() {
        try {
            // The capability counts only in the first user namespace, which maps every id to itself.
            Path ids = Path.of("/proc/self/uid_map");
            if (Files.exists(ids) && !Files.readString(ids).strip().matches("0\\s+0\\s+4294967295")) {
                return false;
            }
            return Files.readAllLines(Path.of("/proc/self/status"), StandardCharsets.ISO_8859_1).stream()
                    .filter(line -> line.startsWith("CapEff:"))
                    .mapToLong(line -> Long.parseUnsignedLong(
                            line.substring(line.indexOf(':') + 1).strip(), 16))
                    .anyMatch(mask -> (mask & (1L << CAP_IPC_LOCK)) != 0);
        } catch (IOException | NumberFormatException e) {
            return null;
        }
    }
}
