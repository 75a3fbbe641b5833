package dev.nettyrdma.agent.rewrite;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.objectweb.asm.ClassReader;

/**
 * The package of one Netty, with its last dot: {@code io.netty.}, or a shaded one such as {@code
 * io.grpc.netty.shaded.io.netty.}.
 */
public record NettyPackage(String prefix) {
    private static final String ORIGINAL = "io.netty.";
    private static final int UTF8_TAG = 1;
    private static final String CHANNEL = ".channel.";

    /** Takes the name of any class in or below Netty's package {@code channel}. */
    public static NettyPackage of(String className) {
        return new NettyPackage(className.substring(0, className.lastIndexOf(CHANNEL) + 1));
    }

    /** Returns what follows the prefix, if the class were in or below Netty's package {@code channel}. */
    public static String nameWithin(String className) {
        return className.substring(className.lastIndexOf(CHANNEL) + 1);
    }

    public Class<?> load(String nameWithin, ClassLoader loader) throws ClassNotFoundException {
        return Class.forName(prefix + nameWithin, false, loader);
    }

    public boolean contains(String className) {
        return className.startsWith(prefix);
    }

    /** Returns the name that a class had before it was shaded. */
    public String originalName(String className) {
        return contains(className) ? ORIGINAL + className.substring(prefix.length()) : className;
    }

    String internalName(String nameWithin) {
        return (prefix + nameWithin).replace('.', '/');
    }

    /**
     * Makes a class that was compiled against {@code io.netty} use this Netty. Like Maven's shade plugin, it renames
     * types, and strings that begin with the package. Changing only the constant pool is several times faster than
     * ASM's remapper, which counts in a new JVM.
     */
    public byte[] relocate(byte[] classFile) throws IOException {
        if (prefix.equals(ORIGINAL)) {
            return classFile;
        }
        ClassReader reader = new ClassReader(classFile);
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(2 * classFile.length);
        DataOutputStream out = new DataOutputStream(bytes);
        String path = prefix.replace('.', '/');
        int copied = 0;
        for (int item = 1; item < reader.getItemCount(); item++) {
            int at = reader.getItem(item);
            if (at == 0 || classFile[at - 1] != UTF8_TAG) {
                continue;
            }
            int length = reader.readUnsignedShort(at);
            String text = new String(classFile, at + 2, length, StandardCharsets.ISO_8859_1);
            String renamed = text.startsWith(ORIGINAL)
                    ? prefix + text.substring(ORIGINAL.length())
                    : text.replace("io/netty/", path);
            if (!renamed.equals(text)) {
                out.write(classFile, copied, at - copied);
                out.writeShort(renamed.length());
                out.write(renamed.getBytes(StandardCharsets.ISO_8859_1));
                copied = at + 2 + length;
            }
        }
        out.write(classFile, copied, classFile.length - copied);
        return bytes.toByteArray();
    }

    @Override
    public String toString() {
        return prefix.substring(0, prefix.length() - 1);
    }
}
