package dev.nettyrdma.internal.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.EventLoop;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.ManualIoEventLoop;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.unix.Errors;
import java.io.IOException;
import java.io.InputStream;
import java.lang.System.Logger.Level;
import java.net.URL;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Finds out whether the Netty on the class path can carry the transport. Version numbers only explain a failure and
 * never cause one: many mixes work, and a fat jar may have lost its version files.
 */
public final class NettyCheck {
    private static final String OLDEST = "4.2.5.Final";
    private static final String NATIVE_EPOLL = "netty-transport-native-epoll";
    private static final List<String> ARTIFACTS = List.of(
            "netty-buffer",
            "netty-common",
            "netty-transport",
            "netty-transport-classes-epoll",
            NATIVE_EPOLL,
            "netty-transport-native-unix-common");
    private static final String REMEDY = "Give all Netty artifacts one version, " + OLDEST
            + " or later: import io.netty:netty-bom in Maven's dependencyManagement, or as a platform in Gradle";

    private final Map<String, Set<String>> artifactsByVersion = new TreeMap<>();

    private NettyCheck() {}

    /** Returns what is wrong with Netty, and the remedy, or null. */
    public static @Nullable Throwable unavailabilityCause() {
        if (NettyCheck.class.getClassLoader() instanceof ProvenNetty loader && loader.runsEpoll()) {
            return null;
        }
        NettyCheck check = new NettyCheck();
        check.readVersions();
        return check.findCause();
    }

    /** Netty's own {@code Version.identify()} would hide the second of two jars of one artifact. */
    private void readVersions() {
        try {
            ClassLoader loader = NettyCheck.class.getClassLoader();
            for (URL file : Collections.list(loader.getResources("META-INF/io.netty.versions.properties"))) {
                Properties properties = new Properties();
                try (InputStream in = file.openStream()) {
                    properties.load(in);
                }
                for (String artifact : ARTIFACTS) {
                    if (properties.get(artifact + ".version") instanceof String version) {
                        artifactsByVersion
                                .computeIfAbsent(version, _ -> new TreeSet<>())
                                .add(artifact);
                    }
                }
            }
        } catch (IOException | IllegalArgumentException e) {
            artifactsByVersion.clear();
        }
    }

    private @Nullable Throwable findCause() {
        try {
            // The newest of Netty's methods that the transport calls.
            var _ = IoHandlerContext.class.getMethod("shouldReportActiveIoTime");
        } catch (NoSuchMethodException | LinkageError e) {
            return new UnsupportedOperationException("netty-rdma needs Netty " + OLDEST
                    + " or later, but this one is older: " + versions() + ". " + REMEDY);
        }
        boolean mixed = artifactsByVersion.size() > 1;
        Throwable epoll = loadEpoll();
        if (epoll != null) {
            boolean hasLibrary = artifactsByVersion.values().stream().anyMatch(found -> found.contains(NATIVE_EPOLL));
            return (mixed && hasLibrary && epoll instanceof LinkageError) || isMisfit(epoll)
                    ? mix(epoll)
                    : new UnsupportedOperationException(
                            "netty-rdma needs " + NATIVE_EPOLL + " for this platform, which did not load: " + epoll,
                            epoll);
        }
        boolean complete = artifactsByVersion.values().stream().anyMatch(found -> found.containsAll(ARTIFACTS));
        Throwable trial = complete && !mixed ? null : tryOut();
        if (trial == null && mixed && !complete) {
            System.getLogger("dev.nettyrdma.Rdma")
                    .log(
                            Level.WARNING,
                            "Netty's versions are mixed, which may fail later: " + versions() + ". " + REMEDY);
        }
        return trial == null ? null : mix(trial);
    }

    private static @Nullable Throwable loadEpoll() {
        try {
            return Epoll.unavailabilityCause();
        } catch (LinkageError e) {
            return e;
        }
    }

    /** Whether one class asked another for a method or field that it lacks. */
    private static boolean isMisfit(@Nullable Throwable failure) {
        return failure != null && (failure instanceof IncompatibleClassChangeError || isMisfit(failure.getCause()));
    }

    /**
     * Most bad mixes load epoll and fail at the first buffer or channel, so this makes one of each. It sends nothing.
     */
    private static @Nullable Throwable tryOut() {
        try {
            Trial.run();
            return null;
        } catch (LinkageError e) {
            return e;
        } catch (Exception | OutOfMemoryError e) {
            // A shortage of descriptors or memory may pass, and says nothing about versions.
            return isMisfit(e) ? e : null;
        }
    }

    private Throwable mix(Throwable failure) {
        return new UnsupportedOperationException(
                "netty-rdma cannot run on this mix of Netty versions: " + versions() + ". " + REMEDY
                        + ". The mix failed with " + failure,
                failure);
    }

    private String versions() {
        String known = artifactsByVersion.entrySet().stream()
                .map(entry -> entry.getKey() + " (" + String.join(", ", entry.getValue()) + ")")
                .collect(Collectors.joining(" and "));
        boolean allKnown = ARTIFACTS.stream()
                .allMatch(artifact -> artifactsByVersion.values().stream().anyMatch(found -> found.contains(artifact)));
        return allKnown
                ? known
                : (known.isEmpty() ? "" : known + " and ") + "artifacts without a version file, as in a fat jar";
    }

    /** A class of its own, so that the one around it loads on any Netty. */
    private static final class Trial {
        static void run() {
            ByteBuf buffer = ByteBufAllocator.DEFAULT.directBuffer(1);
            var _ = buffer.writeByte(0).nioBuffer();
            buffer.release();
            var _ = Errors.ERRNO_EPIPE_NEGATIVE;

            ManualIoEventLoop loop = new ManualIoEventLoop(Thread.currentThread(), EpollIoHandler.newFactory());
            try {
                var registered = ((EventLoop) loop).register(new EpollSocketChannel());
                loop.runNow();
                registered.syncUninterruptibly();
            } finally {
                loop.shutdownGracefully(0, 0, TimeUnit.SECONDS);
                while (!loop.isTerminated()) {
                    loop.runNow();
                }
            }
        }
    }
}
