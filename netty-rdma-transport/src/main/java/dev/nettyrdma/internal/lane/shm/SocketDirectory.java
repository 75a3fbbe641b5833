package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.Descriptors;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Text;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The directory of {@code shm.directory}. It holds only Unix sockets, which unlike abstract ones can be reached from
 * another network namespace. Every name has a random part, so a file that a killed process left is never in the way.
 */
public final class SocketDirectory {
    private static final String PREFIX = "nr-";
    private static final String SHM = "shm";
    private static final Pattern NAME = Pattern.compile(PREFIX + "(shm|\\d{1,5})-\\p{XDigit}{16}");
    /** What {@code sun_path} leaves beside a slash, the longest name and the final zero. */
    private static final int MAX_PATH_BYTES = 108 - "/nr-65535-0123456789abcdef".length() - 1;
    /** A younger socket may refuse a call only because its owner has not got from bind to listen. */
    private static final Duration STALE_AGE = Duration.ofSeconds(10);

    private static final int STICKY = 01000;
    private static final int WRITABLE_BY_OTHERS = 0022;

    private final Path path;

    private SocketDirectory(Path path) {
        this.path = path;
    }

    /** Returns null if the setting is empty, and throws if it names no usable directory. */
    public static @Nullable SocketDirectory of(Settings settings) throws LaneException {
        String text = settings.get(ShmLane.DIRECTORY);
        if (text.isEmpty()) {
            return null;
        }
        SocketDirectory directory = new SocketDirectory(Path.of(text).toAbsolutePath());
        int bytes = directory.path.toString().getBytes(StandardCharsets.UTF_8).length;
        if (bytes > MAX_PATH_BYTES) {
            throw directory.failure("is too long for a Unix socket: it has " + bytes + " bytes, and the limit is "
                    + MAX_PATH_BYTES + "; mount it at a shorter path");
        }
        if (!Files.isDirectory(directory.path)) {
            throw directory.failure(
                    Files.exists(directory.path)
                            ? "is not a directory"
                            : "does not exist, or this user cannot reach it; create it and mount it for both ends");
        }
        return directory;
    }

    /** Returns the path of the socket for one SHM handshake. */
    Path shmSocket(long id) {
        return socket(SHM, id);
    }

    /** Returns the path of the socket at which a listener answers for its TCP port. */
    public Path portSocket(int port, long id) {
        return socket(Integer.toString(port), id);
    }

    private Path socket(String kind, long id) {
        return path.resolve(PREFIX + kind + "-" + HexFormat.of().toHexDigits(id));
    }

    /** Returns the sockets of all listeners on a TCP port, dead ones too. */
    public List<Path> portSockets(int port) throws LaneException {
        return list(PREFIX + port + "-*");
    }

    /** Listens at a path that any user who can enter the directory may call. The caller removes it. */
    public NativeSocket listen(Path file, int backlog) throws IOException {
        NativeSocket socket = NativeSocket.unix();
        try {
            socket.listen(NativeSocket.unixAddress(file.toString()), backlog);
            openToAll(file);
            return socket;
        } catch (IOException e) {
            socket.close();
            remove(file);
            throw failure(
                    Files.isWritable(path)
                            ? "cannot hold a Unix socket (" + e.getMessage() + "); use a local file system"
                            : "is read-only, or this user may not write to it; mount it writable, with mode 1777");
        }
    }

    /** It follows no link, which another user may have put in the socket's place. */
    private static void openToAll(Path file) throws IOException {
        int fd = Descriptors.openName(file);
        try {
            Files.setPosixFilePermissions(Path.of("/proc/self/fd/" + fd), PosixFilePermissions.fromString("rw-rw-rw-"));
        } finally {
            Descriptors.close(fd);
        }
    }

    public static void remove(Path file) {
        try {
            Files.deleteIfExists(file);
        } catch (IOException e) {
            // Another user's, in a sticky directory. It harms nothing.
        }
    }

    /** Removes the sockets of processes that were killed. */
    public void removeStale() throws IOException {
        Instant before = Instant.now().minus(STALE_AGE);
        for (Path file : list(PREFIX + "*")) {
            long modifiedMillis = file.toFile().lastModified();
            if (modifiedMillis < before.toEpochMilli() && isRefused(file)) {
                remove(file);
            }
        }
    }

    private static boolean isRefused(Path file) throws IOException {
        NativeSocket socket = NativeSocket.unix();
        try {
            socket.connect(NativeSocket.unixAddress(file.toString()));
            return false;
        } catch (IOException e) {
            // A listener whose backlog is full gives another error.
            return NativeSocket.isRefusal(e);
        } finally {
            socket.close();
        }
    }

    /** Whether a user can put a socket in the place of another user's. */
    boolean letsUsersSwapFiles() throws IOException {
        int mode = (Integer) Files.getAttribute(path, "unix:mode");
        return (mode & WRITABLE_BY_OTHERS) != 0 && (mode & STICKY) == 0;
    }

    private List<Path> list(String glob) throws LaneException {
        List<Path> files = new ArrayList<>();
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(path, glob)) {
            entries.forEach(files::add);
        } catch (IOException | DirectoryIteratorException e) {
            throw failure("cannot be listed (" + e + "); give it mode 1777");
        }
        files.removeIf(file -> !NAME.matcher(file.getFileName().toString()).matches());
        return files;
    }

    LaneException failure(String problem) {
        return new LaneException(
                LaneException.Reason.SETUP,
                ShmLane.DIRECTORY.property() + " " + Text.quote(path.toString()) + " " + problem);
    }
}
