package dev.nettyrdma.testing;

import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * What the process holds that a connection or a loop could leak. Buffers are {@link LeakCheck}'s job. The memory of
 * allocators and arenas counts too, so a test closes its own before it waits for the return.
 */
public record Baseline(List<String> descriptors, long sharedMappings, long mappedBytes, long pinnedBytes) {
    static {
        // The JDK keeps one socket for good once it has used any.
        try {
            SocketChannel.open().close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static Baseline now() {
        try (Stream<Path> fds = Files.list(Path.of("/proc/self/fd"));
                Stream<String> maps = Files.lines(Path.of("/proc/self/maps"))) {
            return new Baseline(
                    fds.map(Baseline::target)
                            .filter(target -> target.matches("socket:.*|anon_inode:.*|/memfd:.*|/dev/infiniband.*"))
                            .toList(),
                    maps.filter(line -> line.contains("memfd:netty-rdma")).count(),
                    Pages.mappedBytes(),
                    RdmaRuntime.get().pinnedBudget().pinnedBytes());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Waits until the process holds no more than it did, and no buffer has leaked. */
    public void awaitReturn() throws Exception {
        awaitReturn(now -> now.mappedBytes <= mappedBytes && now.pinnedBytes <= pinnedBytes);
    }

    /** Waits likewise while loops still use an adapter: they keep what their pools grew by, which is mapped and pinned. */
    public void awaitReturnButForPools() throws Exception {
        awaitReturn(now -> now.mappedBytes - mappedBytes == now.pinnedBytes - pinnedBytes);
    }

    /** Waits likewise while the test still holds buffers, allocators or arenas, which stay mapped. */
    void awaitReturnButForMappings() throws Exception {
        awaitReturn(now -> now.pinnedBytes <= pinnedBytes);
    }

    private void awaitReturn(Predicate<Baseline> memoryIsBack) throws Exception {
        try {
            Await.until("resources are back", () -> {
                Baseline now = now();
                return now.descriptors.size() <= descriptors.size()
                        && now.sharedMappings <= sharedMappings
                        && memoryIsBack.test(now);
            });
        } catch (AssertionError e) {
            throw new AssertionError("resources leaked: before " + this + ", after " + now(), e);
        }
    }

    private static String target(Path fd) {
        try {
            return Files.readSymbolicLink(fd).toString();
        } catch (IOException closedMeanwhile) {
            return "";
        }
    }
}
