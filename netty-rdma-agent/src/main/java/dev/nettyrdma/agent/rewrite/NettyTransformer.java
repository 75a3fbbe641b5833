package dev.nettyrdma.agent.rewrite;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Type;

/** Recognizes Netty's classes under any package name, and changes those of a Netty that the transport can run on. */
public final class NettyTransformer {
    /** The JDK's class behind every UDP socket, those of Netty's NIO too. */
    public static final String JDK_UDP = "sun/nio/ch/DatagramChannelImpl";

    private final boolean nio;
    private final Consumer<String> notices;

    public NettyTransformer(boolean nio, Consumer<String> notices) {
        this.nio = nio;
        this.notices = notices;
    }

    /** Returns null to leave a class as it is. */
    public byte @Nullable [] transform(@Nullable ClassLoader loader, String internalName, byte[] classFile) {
        String name = internalName.replace('/', '.');
        try {
            UnaryOperator<ClassVisitor> change = loader == null
                    ? next -> new UdpBindVisitor(next, "bind")
                    : changeFor(name, Type.getObjectType(internalName));
            if (change == null || (loader != null && !isSupported(NettyPackage.of(name), loader))) {
                return null;
            }
            ClassReader reader = new ClassReader(classFile);
            ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
            reader.accept(change.apply(writer), 0);
            return writer.toByteArray();
        } catch (IOException | RuntimeException e) {
            notices.accept(name + " is left alone: " + e);
            return null;
        }
    }

    private @Nullable UnaryOperator<ClassVisitor> changeFor(String name, Type type) {
        String within = NettyPackage.nameWithin(name);
        if (!nio && (within.startsWith("channel.nio.") || within.startsWith("channel.socket."))) {
            return null;
        }
        NettyPackage netty = NettyPackage.of(name);
        Forwarding forwarding = Forwarding.of(name);
        return switch (within) {
            case "channel.SingleThreadIoEventLoop", "channel.ManualIoEventLoop" ->
                next -> new LoopVisitor(next, type, netty);
            case "channel.epoll.EpollEventLoop", "channel.nio.NioEventLoop" ->
                next -> new ChannelListVisitor(next, type);
            case "channel.epoll.EpollDatagramChannel", "channel.uring.IoUringDatagramChannel" ->
                next -> new UdpBindVisitor(next, "doBind");
            case "channel.DefaultFileRegion" -> next -> new FileRegionVisitor(next, type);
            case "channel.AbstractChannel$AbstractUnsafe" -> next -> new RegisterVisitor(next, type);
            default -> forwarding == null ? null : next -> new FacadeVisitor(next, type, netty, forwarding);
        };
    }

    /** Reads class files, because loading classes from inside a transformer would leave them unchanged. */
    private boolean isSupported(NettyPackage netty, ClassLoader loader) throws IOException {
        String context = read(netty, "channel.IoHandlerContext", loader);
        // It came with 4.2.5.
        if (context.contains("shouldReportActiveIoTime")) {
            return true;
        }
        // Other libraries have a channel.AbstractChannel too.
        if (!read(netty, "channel.ChannelPipeline", loader).isEmpty()) {
            notices.accept("the Netty in " + netty + " is left alone: it is "
                    + (context.isEmpty() ? "4.1 or older" : "an early 4.2")
                    + ", and the transport needs 4.2.5 or later");
        }
        return false;
    }

    private static String read(NettyPackage netty, String name, ClassLoader loader) throws IOException {
        try (InputStream in = loader.getResourceAsStream(netty.internalName(name) + ".class")) {
            return in == null ? "" : new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
    }
}
